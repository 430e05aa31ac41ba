package wait

import (
	"context"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// An explanation is a recent write that bears on a refusal.
type explanation struct {
	match  rbac.Match // Maybe: we cannot tell whether its management group holds the refused scope
	at     time.Time
	detail string
	within scope.Scope
}

// explain finds the recent write that best explains a need.
func (w *waiter) explain(ctx context.Context, l look, need refusal.Need, at scope.Scope) explanation {
	var best explanation
	consider := func(c change, detail string, bears func() bool) {
		if time.Since(c.at) >= w.recently() || best.match == rbac.Yes && !c.at.After(best.at) {
			return
		}
		if match := w.reaches(ctx, l, c.scope, at); match != rbac.No && match >= best.match && bears() {
			best = explanation{match: match, at: c.at, detail: detail}
			if at.Container().Contains(c.scope) {
				best.within = c.scope
			}
		}
	}
	kind := w.refusal.Kind
	if kind.AboutAccess() || kind == refusal.Replication || kind == refusal.ResourceIdentity {
		for _, c := range w.settings.changes {
			consider(c, "access was changed on "+c.scope.Label(), func() bool { return true })
		}
	}
	if kind != refusal.RBAC && kind != refusal.AccessPolicy {
		return best
	}
	for _, g := range w.memory.grantsTo(w.who.Tenant, w.principal(), w.recently()) {
		switch {
		case g.role == "" && kind == refusal.AccessPolicy:
			consider(g.change, "an access policy was set on "+g.scope.Name(), func() bool { return true })
		case g.role != "" && kind == refusal.RBAC:
			consider(g.change, "a role was assigned on "+g.scope.Label(), func() bool { return w.mayAllow(ctx, l, g, need) })
		}
	}
	return best
}

// reaches reports whether a change at one scope reaches the refused one. Most data planes name no scope,
// but their host starts with the resource's name.
func (w *waiter) reaches(ctx context.Context, l look, changed, at scope.Scope) rbac.Match {
	switch resource := changed.Resource(); {
	case changed.Contains(at):
		return rbac.Yes
	case at != "" && l.ours:
		return w.Evidence.Holds(ctx, changed, at)
	case at != "":
		return rbac.No
	case resource == changed.Container() || w.refusal.Request == nil ||
		strings.HasPrefix(strings.ToLower(w.refusal.Request.URL.Host), strings.ToLower(resource.Name())+"."):
		return rbac.Yes
	}
	return rbac.No
}

// mayAllow reports whether an assigned role allows the need, as far as anybody can tell.
func (w *waiter) mayAllow(ctx context.Context, l look, g grant, need refusal.Need) bool {
	role := w.memory.writtenRole(w.who, g.role)
	if role == nil && l.ours {
		role, _ = w.Evidence.Role(ctx, g.role, g.scope)
	}
	switch {
	case role == nil:
		return true
	case need.Action != "":
		return role.Allows(actionOf(need)) != rbac.No
	}
	return w.refusal.Provider == "" || role.HasDataActions(w.refusal.Provider)
}

// birthOf returns the new management group or subscription that at lies in, if there is one.
func (w *waiter) birthOf(at scope.Scope) *birth {
	if kind := w.refusal.Kind; kind != refusal.RBAC && kind != refusal.Replication {
		return nil
	}
	for ; at != ""; at = at.Parent() {
		if born := w.memory.birth(w.who, at); born != nil && time.Since(born.at) < w.recently() {
			return born
		}
	}
	return nil
}

// watch returns when a new scope's assignments were first readable. Until then it explains every refusal.
func (w *waiter) watch(ctx context.Context, l look, born *birth, need refusal.Need) (time.Time, judgement) {
	if readable := born.readable.Load(); readable != nil {
		return *readable, judgement{}
	}
	j := judgement{verdict: Pending, reason: NewScope, detail: born.scope.Label(), limit: born.at.Add(w.pending())}
	if !l.ours || born.scope.Container() == scope.Root { // an alias has no assignments to read
		return time.Time{}, j
	}
	every := lookEvery
	if !strings.HasSuffix(strings.ToLower(need.Action), "/read") {
		every = lookInNewGroup
	}
	// What was unreadable before this call began may be readable now.
	since := rbac.Later(rbac.Later(l.oldest(every), born.at), w.stateOf(need).first.Add(-shortestPause))
	evidence := w.Evidence.Grants(ctx, rbac.Query{Principal: w.principal(), Scope: born.scope, Since: since})
	if j.lookAgain = evidence.Read.Add(every); !evidence.Complete {
		return time.Time{}, j
	}
	born.readable.CompareAndSwap(nil, &evidence.Read)
	return *born.readable.Load(), judgement{}
}
