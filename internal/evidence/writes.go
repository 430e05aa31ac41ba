package evidence

import (
	"context"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/verdict"
)

// findWrites finds the changes that bear on the refusal: those that the caller has named, and those in the journal.
func (g *gathering) findWrites(ctx context.Context) {
	why := g.Refusal.Reason
	if reason.AboutAccess(why) || why == reason.Replication || why == reason.ResourceIdentity {
		for _, c := range g.Changes {
			if g.Since.Sub(c.At) < g.Pending {
				c.Match = g.reaches(ctx, c.Scope)
				c.Detail = "access was changed on " + c.Scope.Label()
				keepBest(&g.facts.Write, c)
			}
		}
	}
	if g.facts.Records.GroupMissing {
		return // what the program wrote there has gone with the group
	}
	for _, w := range g.Journal.Contradicted(g.Answer) {
		c := verdict.Change{Match: rbac.Yes, At: w.At, Limit: w.Limit(), Scope: w.Scope, Detail: w.Detail()}
		if w.Unsure {
			c.Match = rbac.Maybe
		}
		switch {
		case w.Effect == journal.NewScope && why != reason.NotFound:
			keepBest(&g.facts.NewScope, c)
		case better(c, g.facts.Write): // the rest may take requests
			c.Match = g.bears(ctx, w)
			keepBest(&g.facts.Write, c)
		}
	}
}

// bears reports whether a write bears on the need.
func (g *gathering) bears(ctx context.Context, w journal.Write) rbac.Match {
	match := rbac.Yes
	if w.Scope != "" {
		match = g.reaches(ctx, w.Scope)
	}
	if w.Unsure && match != rbac.No {
		match-- // two doubts make a no
	}
	if match == rbac.No || !g.mayAllow(ctx, w) {
		return rbac.No
	}
	return match
}

// better prefers the surer of two changes, and then the newer.
func better(c, than verdict.Change) bool {
	return c.Match > than.Match || c.Match == than.Match && c.Match != rbac.No && c.At.After(than.At)
}

func keepBest(best *verdict.Change, c verdict.Change) {
	if better(c, *best) {
		*best = c
	}
}

// reaches reports whether a change at a scope reaches the refused one.
func (g *gathering) reaches(ctx context.Context, changed scope.Scope) rbac.Match {
	switch {
	case changed.Contains(g.Scope):
		return rbac.Yes
	case g.Scope != "" && g.ours:
		return g.Reader.Holds(ctx, changed, g.Scope)
	case g.Scope != "":
		return rbac.No
	}
	// Most data planes name no scope, but their host starts with the resource's name.
	resource, req := changed.Resource(), g.Refusal.Request
	if resource == changed.Container() || req == nil || strings.HasPrefix(strings.ToLower(req.URL.Host), strings.ToLower(resource.Name())+".") {
		return rbac.Yes
	}
	return rbac.No
}

// mayAllow reports whether the role of a write, if it has one, allows the need as far as anybody can tell.
func (g *gathering) mayAllow(ctx context.Context, w journal.Write) bool {
	if w.Role == nil {
		return true
	}
	role := g.writtenRole(w.Role.ID)
	if role == nil && g.ours {
		role, _, _ = g.Reader.Role(ctx, w.Role.ID, w.Scope, rbac.Freshness{MaxAge: time.Minute})
	}
	switch {
	case role == nil:
		return true
	case g.Action.Name != "":
		return role.Allows(g.Action) != rbac.No
	}
	return g.Refusal.Provider == "" || role.HasDataActions(g.Refusal.Provider)
}

// writtenRole returns the definition that the program has recently written, or nil.
func (g *gathering) writtenRole(id string) *rbac.Role {
	if w, ok := g.Journal.Latest(g.Who, journal.Defined, id, g.Pending+time.Since(g.Since)); ok {
		return w.Role
	}
	return nil
}
