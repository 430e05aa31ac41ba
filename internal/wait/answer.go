package wait

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/token"
)

// takeIn reads what a try came to, and reports whether the wait goes on.
func (w *waiter) takeIn(ctx context.Context, err error) bool {
	w.answered = time.Now()
	if err != nil && Public.IsError(err) {
		return false // a wait within the try has given up
	}
	if ctx.Err() != nil && err != nil && refusal.Response(err) == nil && w.refusal != nil {
		return true // to end with both the context's error and the last refusal
	}
	r := w.read(err)
	switch {
	case r != nil && r.Kind == refusal.Unavailable && w.refusal != nil: // no news
	case r != nil:
		w.setRefusal(r)
	case !w.outlasts(err):
		if w.seat != nil && refusal.Transient(err) {
			w.turns.refused(w.seat, refusal.RetryAfter(err)) // this call ends, but the pause is for the others too
		} else if w.seat != nil {
			w.turns.passed(w.seat)
		}
		return false
	case w.refusal == nil:
		w.setRefusal(&refusal.Refusal{Kind: refusal.Unavailable, Err: err})
	}
	w.turns.refused(w.seat, refusal.RetryAfter(err))
	return true
}

// read returns the refusal in err, if it is one for this call.
func (w *waiter) read(err error) *refusal.Refusal {
	r := refusal.FromError(err)
	if r != nil && r.Finished && !w.call.Resubmits {
		return nil
	}
	if r != nil && r.Kind == refusal.NotFound && w.memory.createdAt(w.identityOf(r), r).IsZero() ||
		r != nil && r.Kind == refusal.SignIn && !w.call.NewSignIn && !w.memory.hasSignedIn(r.Principal) {
		r = nil
	}
	if r != nil && !r.Kind.Final() || w.call.ShouldRetry == nil || w.refusal != nil && refusal.Status(err) == http.StatusTooManyRequests {
		return r
	}
	if responseErr, ok := errors.AsType[*azcore.ResponseError](err); ok && w.call.ShouldRetry(responseErr) {
		req := responseErr.RawResponse.Request
		needs := []refusal.Need{{Scope: string(scope.Nearest(req.URL.Path))}}
		return &refusal.Refusal{Kind: refusal.Custom, Err: err, Request: req, Needs: needs}
	}
	return r
}

// outlasts reports whether the wait goes on through a fault that is no refusal.
func (w *waiter) outlasts(err error) bool {
	if refusal.Status(err) == http.StatusTooManyRequests {
		// A throttled request was not processed. But a throttled read may be the poll of one that was.
		resp := refusal.Response(err)
		resubmitsAccepted := w.call.Resubmits && (resp == nil || resp.Request == nil || refusal.IsRead(resp.Request.Method))
		return (w.refusal != nil || !w.call.Callers) && !resubmitsAccepted
	}
	return w.refusal != nil && w.call.ReadOnly && refusal.Transient(err)
}

func (w *waiter) setRefusal(r *refusal.Refusal) {
	if len(r.Needs) == 0 {
		r.Needs = []refusal.Need{{}}
	}
	previous := w.refusal
	w.refusal, w.who, w.refused = r, w.identityOf(r), w.Evidence.Now()
	if previous == nil {
		w.first, w.needs = w.settings.first(), map[refusal.Need]*needState{}
	}
	if r.Kind != refusal.Unavailable {
		w.passes.Store(0)
	}
	if r.Kind == refusal.Settling || r.Kind == refusal.Unverifiable {
		w.foundGrant = true
		for _, state := range w.needs {
			state.sight()
		}
	}
	w.accepted = w.accepted || r.Accepted || r.Request != nil && w.memory.readsBack(w.who, r.Request)
	if previous == nil || previous.Kind != r.Kind || !slices.Equal(previous.Needs, r.Needs) || !previous.Until.Equal(r.Until) {
		w.judgement = w.unexplained(r.Needs[0], w.first)
		w.nextLook, w.freshAt = time.Time{}, time.Time{}
		w.sit()
	}
}

// sit moves the call to the cause that its judgement shows.
func (w *waiter) sit() {
	r, j := w.refusal, w.judgement
	key := causeKey{w.who, r.Kind, r.Principal, strings.ToLower(j.need.Action), cmp.Or(j.within, j.need.At().Container()).Key()}
	var bucket bucketKey
	if r.Request != nil {
		if target := scope.Nearest(r.Request.URL.Path); target != "" {
			bucket = bucketKey{w.who, cmp.Or(target.Subscription(), scope.Root).Key(), !refusal.IsRead(r.Request.Method)}
		} else if j.within == "" {
			key.place = client.Host(r.Request.URL) // the vault or account
		}
	}
	if j.reason == NewScope && bucket.write {
		key.action = "write" // a new scope holds back all writes alike
	}
	if r.Kind == refusal.NotFound {
		key.place = strings.ToLower(j.need.Scope) // one thing's appearing says nothing of another's
	}
	if w.seat != nil && w.seat.cause.key == key {
		return
	}
	var paused time.Time
	if w.seat != nil {
		paused = w.pausedUntil()
		w.turns.leave(w.seat)
	}
	w.seat = w.turns.join(key, bucket, w.first, w.answered)
	if paused.After(time.Now()) {
		w.turns.refused(w.seat, time.Until(paused))
	}
}

// token is the refused token, if there was one.
func (w *waiter) token() string {
	if w.refusal.Request == nil {
		return ""
	}
	return token.Bearer(w.refusal.Request)
}

func (w *waiter) identityOf(r *refusal.Refusal) token.Identity {
	if r.Request == nil {
		return token.Identity{}
	}
	return w.memory.claims(r.Request).Identity
}

// principal is whom the refusal is about.
func (w *waiter) principal() string {
	if w.refusal.Kind == refusal.ResourceIdentity {
		return w.refusal.Principal
	}
	return cmp.Or(w.refusal.Principal, w.who.Object)
}

// isOurs reports whether the refused request was made as the engine's own credential, in its own cloud.
// Otherwise that credential has no business with it.
func (w *waiter) isOurs(ctx context.Context) bool {
	req := w.refusal.Request
	if !w.call.Callers {
		return true
	}
	if req == nil {
		return false
	}
	host := client.Host(req.URL)
	if w.Azure.InOtherCloud(host) || scope.Nearest(req.URL.Path) != "" && !w.Azure.IsResourceManager(host) {
		return false
	}
	self, err := w.Evidence.Self(ctx)
	return err == nil && (self == w.who || w.who.Object == "" && self.Object == w.refusal.Principal)
}
