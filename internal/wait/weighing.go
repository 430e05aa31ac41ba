package wait

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azsettle/azsettle/internal/azsdk"
	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/evidence"
	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/recent"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/token"
	"github.com/azsettle/azsettle/internal/verdict"
)

const readTimeout = 10 * time.Second

// weighing is a wait's last refusal, with a case for each of its needs.
type weighing struct {
	refusal     *refusal.Refusal // nil until there is one
	who         token.Identity   // whose request it was
	first, last time.Time        // when the call was refused
	staleToken  string           // a refused token that has been replaced

	cases      []verdict.Case
	verdict    verdict.Verdict
	histories  *recent.Map[historyKey, history] // of the needs that it had before
	unreported bool                             // there has been a try or a read since the last event
}

func (w *waiter) setRefusal(r *refusal.Refusal) {
	if len(r.Needs) == 0 {
		r = r.Restated(r.Reason, refusal.Need{})
	}
	previous := w.refusal
	changed := previous == nil || previous.Reason != r.Reason || previous.Principal != r.Principal || !slices.Equal(previous.Needs, r.Needs)
	if changed {
		w.saveHistories()
	}
	w.refusal, w.who, w.last = r, w.Azure.Caller(), time.Now()
	if r.Request != nil {
		w.who = w.Azure.IdentityOf(r.Request)
	}
	if previous == nil {
		w.first = w.settings.firstRefusal()
		w.chargeFirstTry()
	}
	if changed {
		w.cases, w.verdict = w.newCases(), verdict.Verdict{Need: r.Needs[0]}
	}
}

// decide brings the verdict up to date.
func (w *waiter) decide(now time.Time) {
	for i := range w.cases {
		if v := w.decideCase(now, &w.cases[i]); i == 0 {
			w.verdict = v
		} else {
			w.verdict = verdict.Combine(w.verdict, v)
		}
	}
}

func (w *waiter) decideCase(now time.Time, c *verdict.Case) (v verdict.Verdict) {
	c.Refusal, c.StaleToken = w.refusal, w.staleToken != "" && w.staleToken == w.refusedToken()
	v, c.History = verdict.Decide(now, *c)
	return v
}

// read renews the token, and gathers the evidence that is due.
func (w *waiter) read(caller context.Context) {
	ctx, cancel := evidenceContext(caller, clock.Earlier(time.Now().Add(readTimeout), w.progress.Deadline))
	defer cancel()
	w.renew(ctx)
	for i := range w.cases {
		c, now := &w.cases[i], time.Now()
		due := w.decideCase(now, c)
		if due.ReadAt.After(now) {
			continue
		}
		facts := w.Gather(ctx, evidence.Question{Answer: w.answer(c.Need), Action: actionOf(c.Need), Changes: w.settings.changes, Freshness: due.Read})
		if caller.Err() != nil {
			return // a read that was cut short has found nothing
		}
		c.Facts, w.unreported = facts, true
		if w.decideCase(time.Now(), c).Final {
			return
		}
	}
}

// evidenceContext keeps what the caller attached for its own request off ours.
func evidenceContext(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	ctx = policy.WithHTTPHeader(azsdk.Concurrent(client.Once(ctx, readTimeout)), http.Header{})
	return context.WithDeadline(ctx, deadline)
}

// renew asks for a new token, which ends some refusals. If that fails, the wait goes on with the old one.
func (w *waiter) renew(ctx context.Context) {
	if !reason.AboutAccess(w.refusal.Reason) || !w.IsOurs(ctx, w.answer(w.verdict.Need)) {
		return
	}
	refused := w.refusedToken()
	if w.refusal.Request == nil && w.principal() == w.who.Object { // a probe has found the caller's records wanting
		refused, _ = w.Azure.ARMToken(ctx)
	}
	if refused == "" {
		return
	}
	fresh, _ := w.Azure.Tokens.Renew(client.Bypass(ctx), refused)
	if fresh == "" || fresh == refused {
		return
	}
	w.staleToken = cmp.Or(w.staleToken, refused)
	if w.call.Renewed != nil {
		w.call.Renewed(fresh)
	}
}

func (w *waiter) refusedToken() string {
	if w.refusal.Request == nil {
		return ""
	}
	return token.Bearer(w.refusal.Request)
}

// principal is whom the refusal is about.
func (w *waiter) principal() string {
	if w.refusal.Reason == reason.ResourceIdentity || w.refusal.Reason == reason.SignIn {
		return w.refusal.Principal
	}
	return cmp.Or(w.refusal.Principal, w.who.Object)
}

// answer puts one need of the refusal to the journal.
func (w *waiter) answer(need refusal.Need) journal.Answer {
	return journal.Answer{
		Refusal: w.refusal, Who: w.who, Route: w.route(), Principal: w.principal(), Scope: need.At(),
		Since: w.first, Pending: w.settings.limits.Recently(),
	}
}

func (w *waiter) route() journal.Route {
	if w.call.Subject == "" && w.refusal.Request != nil {
		return journal.RouteOf(w.who, w.refusal.Request)
	}
	return journal.NamedRoute(w.Azure.Caller(), w.call.Name, w.call.Subject)
}

func actionOf(need refusal.Need) rbac.Action { return rbac.Action{Name: need.Action, Data: need.Data} }
