package wait

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
)

// Review learns from the responses that an operation drew without a Policy, in their order. It returns a read that
// contradicts an earlier write, unless the operation read the same path again afterwards.
func (e *Engine) Review(ctx context.Context, responses []*http.Response, began time.Time) *refusal.Refusal {
	r := newRun(ctx, e, Call{}, began)
	since := cmp.Or(r.settings.firstRefused, began)
	var stale []*refusal.Refusal
	for _, resp := range responses {
		req := resp.Request
		if req == nil {
			continue
		}
		doubted := e.Journal.Observe(e.Azure.IdentityOf(req), resp, since)
		if !refusal.IsRead(req.Method) {
			if resp.StatusCode >= http.StatusInternalServerError {
				e.ObserveUnsure(ctx, req)
			}
			continue
		}
		if resp.StatusCode == http.StatusNotFound {
			doubted = refusal.FromError(refusal.AsError(resp))
		}
		stale = slices.DeleteFunc(stale, func(s *refusal.Refusal) bool { return strings.EqualFold(s.Request.URL.Path, req.URL.Path) })
		if doubted != nil && reason.Ordinary(doubted.Reason) && r.doubts(ctx, doubted, since) {
			stale = append(stale, doubted)
		}
	}
	return cmp.Or(stale...)
}
