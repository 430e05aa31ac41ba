package wait

import (
	"cmp"
	"context"
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// place returns the scope to weigh a need at, and whether that lies in a management group that does not exist.
// The creation of a group is weighed at its parent.
func (w *waiter) place(ctx context.Context, l look, need refusal.Need, state *needState) (at scope.Scope, missing bool) {
	at = need.At()
	if !l.ours || w.refusal.Poll {
		return at, false
	}
	missing = w.groupIsMissing(ctx, l, at.Container(), state)
	if parent := w.refusal.Parent; missing && parent != "" {
		if self, _ := w.Evidence.Self(ctx); parent == scope.Root {
			// The default group may not be the root, but nothing else says where the root is.
			return cmp.Or(scope.Group(self.Tenant), scope.Root), false
		}
		return parent, w.groupIsMissing(ctx, l, parent, w.stateOf(refusal.Need{Scope: string(parent)}))
	}
	return at, missing
}

func (w *waiter) groupIsMissing(ctx context.Context, l look, group scope.Scope, state *needState) bool {
	// The name check can lag behind a write that Azure has accepted.
	if last, ok := w.memory.current(w.who, string(group)); ok && time.Since(last.at) < visibleWithin {
		return false
	}
	if !group.IsGroup() || w.memory.birth(w.who, group) != nil || state.exists && !w.asksForGroup() {
		return false
	}
	state.asked = cmp.Or(state.asked, w.refused)
	missing, err := w.Evidence.GroupIsMissing(ctx, group, rbac.Later(l.oldest(lookSoon), state.asked))
	if state.unsure = refusal.Transient(err); err != nil {
		return false
	}
	if state.missing && !missing {
		w.memory.noteBirth(w.who, group) // somebody else has just created it
	}
	state.missing, state.exists = missing, !missing
	return missing
}

// asksForGroup reports whether the call is one by which callers ask whether a thing exists.
func (w *waiter) asksForGroup() bool {
	req := w.refusal.Request
	return w.call.Callers && !w.call.Resubmits && req != nil && refusal.AsksExistence(req.Method)
}
