package wait

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
)

// interpret reports whether the wait goes on after a try, and returns the refusal to weigh if there is a new one.
func (w *waiter) interpret(ctx context.Context, o Outcome) (*refusal.Refusal, bool) {
	waiting := w.refusal != nil
	throttled := refusal.Status(o.Err) == http.StatusTooManyRequests
	r := o.Refusal
	if r != nil && !w.doubts(r) {
		r = nil
	}
	switch {
	case o.Err == nil, isReported(o.Err): // a wait within the try may have given up
		return nil, false
	case waiting && ctx.Err() != nil && refusal.Response(o.Err) == nil:
		return nil, true // to end with both the context's error and the last refusal
	case waiting && r != nil && r.Reason == reason.Unavailable:
		return nil, true
	case r != nil && !reason.Denies(r.Reason):
		return r, true
	case waiting && throttled && o.Harmless:
		return nil, true
	}
	if asked := w.askShouldRetry(o.Err); asked != nil {
		return asked, true
	}
	switch {
	case r != nil:
		return r, true
	case !o.Harmless:
		return nil, false
	case !waiting && throttled && w.call.Profile.WaitsOutThrottling:
		return &refusal.Refusal{Reason: reason.Unavailable, Err: o.Err}, true
	}
	return nil, waiting && refusal.Transient(o.Err)
}

// doubts reports whether a refusal may be lag. Two kinds are ordinary answers unless the program's past says otherwise.
func (w *waiter) doubts(r *refusal.Refusal) bool {
	switch r.Reason {
	case reason.SignIn:
		return w.call.Profile.NewSignIn || w.Azure.Seen.HasSignedIn(r.Principal)
	case reason.NotFound:
		a := journal.Answer{Refusal: r, Who: w.Azure.IdentityOf(r.Request), Scope: r.Needs[0].At(), Pending: w.settings.limits.Recently()}
		a.Since = cmp.Or(w.settings.firstRefused, w.began)
		return len(w.Journal.Contradicted(a)) > 0
	}
	return true
}

func (w *waiter) askShouldRetry(err error) *refusal.Refusal {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok || answer.RawResponse == nil || w.call.ShouldRetry == nil || !w.call.ShouldRetry(answer) {
		return nil
	}
	return refusal.Requested(answer)
}
