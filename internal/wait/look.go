package wait

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
)

const (
	lookEvery   = time.Minute
	lookSoon    = 10 * time.Second // while the evidence is in doubt
	lookTimeout = 10 * time.Second
	// Grace in a new group counts from when it is seen to be readable, so a write there looks more often.
	lookInNewGroup = 25 * time.Second
)

// A look is one reading of the evidence.
type look struct {
	ours   bool
	strict bool      // nothing read before since will do
	since  time.Time // if strict
}

// evidenceContext keeps what the caller attached for its own request off ours.
func evidenceContext(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	ctx = policy.WithHTTPHeader(client.Uncaptured(client.NoRetries(ctx)), http.Header{})
	return context.WithDeadline(ctx, deadline)
}

// look renews the token and weighs every need. One that is denied decides; otherwise the longest wait does.
func (w *waiter) look(ctx context.Context, strict bool, since time.Time) {
	deadline := time.Now().Add(lookTimeout)
	if !w.nextLook.IsZero() && w.judgement.verdict != Denied {
		deadline = earlier(deadline, w.end(ctx))
	}
	ctx, cancel := evidenceContext(ctx, w.within(ctx, deadline))
	defer cancel()

	l := look{strict: strict, since: rbac.Later(since, w.refused)}
	if kind := w.refusal.Kind; kind.AboutAccess() || kind == refusal.Replication {
		l.ours = w.isOurs(ctx)
	}
	if l.ours && w.refusal.Kind.AboutAccess() {
		w.renew(ctx)
	}
	var decisive judgement
	next := time.Now().Add(lookEvery)
	for i, need := range w.refusal.Needs {
		j := w.weigh(ctx, l, need)
		if j.need = need; !j.lookAgain.IsZero() && ctx.Err() == nil {
			next = earlier(next, j.lookAgain)
		}
		if i == 0 || decisive.verdict != Denied && (j.verdict == Denied || j.limit.After(decisive.limit)) {
			decisive = j
		}
	}
	if ctx.Err() != nil && !w.nextLook.IsZero() && w.judgement.verdict != Denied {
		decisive = w.judgement // a look that was cut short has found nothing new
	}
	if !w.nextLook.IsZero() && !strict && decisive.verdict != w.judgement.verdict && w.answered.Before(w.limit()) {
		w.judged = time.Now()
	}
	w.judgement, w.nextLook, w.freshAt = decisive, rbac.Later(next, time.Now().Add(shortestPause)), time.Time{}
	if strict {
		w.freshAt = since
	}
	w.sit()
}

func (w *waiter) renew(ctx context.Context) {
	refused := w.token()
	if refused == "" {
		return
	}
	// If renewal fails, the old token goes on working and the wait goes on with it.
	if fresh, _ := w.Azure.Tokens.Renew(client.Bypass(ctx), refused); fresh != "" && fresh != refused {
		if w.staleToken = cmp.Or(w.staleToken, refused); w.call.Renewed != nil {
			w.call.Renewed(fresh)
		}
	}
}

// oldest is the earliest read that will do for a look that comes round every so often.
func (l look) oldest(every time.Duration) time.Time {
	if l.strict {
		return l.since
	}
	return time.Now().Add(shortestPause - every)
}
