// Package evidence gathers the facts about one need: from the journal, the name check, assignments and roles. It
// decides nothing.
package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/verdict"
)

// Sources are where facts come from.
type Sources struct {
	Azure   *client.Azure
	Reader  *rbac.Reader
	Journal *journal.Journal
}

// A Question is one need of a refusal. Answer.Scope is the need's.
type Question struct {
	journal.Answer
	Action    rbac.Action
	Changes   []verdict.Change // that the caller has named
	Freshness rbac.Freshness
}

type gathering struct {
	Sources
	Question
	ours  bool
	facts verdict.Facts
}

// Gather returns the facts. It reads no further than it takes to explain the refusal.
func (s Sources) Gather(ctx context.Context, q Question) verdict.Facts {
	g := &gathering{Sources: s, Question: q, ours: s.IsOurs(ctx, q.Answer)}
	if g.ours && !q.Refusal.Poll {
		g.checkGroup(ctx)
	}
	g.findWrites(ctx)
	if q.Refusal.Reason == reason.AccessRefused {
		g.facts.Deleted = s.Journal.DeletedScope(q.Who, g.deletable(), q.Pending)
	}
	if g.ours && g.needsGrants() {
		g.readGrants(ctx)
	}
	g.facts.At, g.facts.Asked, g.facts.Scope = time.Now(), q.Freshness, g.Scope
	return g.facts
}

// Contradicts reports whether an answer contradicts a write. It sends nothing.
func (s Sources) Contradicts(ctx context.Context, a journal.Answer) bool {
	g := &gathering{Sources: s, Question: Question{Answer: a}}
	g.findWrites(ctx)
	return max(g.facts.Write.Match, g.facts.Joined.Match, g.facts.Awaited.Match) != rbac.No
}

// deletable is the narrowest scope whose deletion could be why the need is refused. A PUT may make its own target again.
func (g *gathering) deletable() scope.Scope {
	if req := g.Refusal.Request; req != nil && req.Method == http.MethodPut {
		return g.Scope.Parent()
	}
	return g.Scope
}

// IsOurs reports whether a refusal is one that records bear on, of a request that was made as our own credential in its
// own cloud. Otherwise that credential has no business with it.
func (s Sources) IsOurs(ctx context.Context, a journal.Answer) bool {
	if !reason.AboutAccess(a.Refusal.Reason) && a.Refusal.Reason != reason.Replication {
		return false
	}
	if !s.Azure.InCloud(a.Who) {
		return false
	}
	if a.Who == s.Azure.Caller() {
		return true
	}
	self, err := s.Azure.Self(ctx)
	return err == nil && (a.Who == self || a.Who.Object == "" && a.Principal == self.Object)
}

// checkGroup finds out whether the need lies in a management group that does not exist. A group's creation is weighed
// at its parent.
func (g *gathering) checkGroup(ctx context.Context) {
	g.readName(ctx)
	if !g.facts.Records.GroupMissing || g.Refusal.Parent == "" {
		return
	}
	g.Scope, g.facts = g.Refusal.Parent, verdict.Facts{}
	if g.Scope == scope.Root { // the default group may not be the root, but nothing else says where that is
		g.Scope = cmp.Or(scope.Group(g.Azure.Caller().Tenant), scope.Root)
		return
	}
	g.readName(ctx)
}

func (g *gathering) readName(ctx context.Context) {
	group := g.Scope.Container()
	// The name check can trail a creation that Azure has accepted.
	missing := g.Answer
	missing.Refusal = &refusal.Refusal{Reason: reason.GroupNotFound, Needs: []refusal.Need{{Scope: string(group)}}}
	missing.Scope, missing.Since = group, time.Now()
	if !group.IsGroup() || len(g.Journal.Contradicted(missing)) > 0 {
		return
	}
	name, read, err := g.Reader.GroupName(ctx, group, rbac.Freshness{MaxAge: g.Freshness.MaxAge})
	if err == nil && name.Missing && !g.Freshness.ConfirmSince.IsZero() { // only a "no" needs confirming
		name, read, err = g.Reader.GroupName(ctx, group, g.Freshness)
	}
	g.facts.Records = verdict.Records{Read: read, Fault: refusal.Transient(err)}
	if err == nil && name.Missing {
		_, deleted := g.Journal.Latest(g.Who, journal.Deleted, group.Key(), time.Minute)
		g.facts.Records.GroupMissing, g.facts.Records.GroupDeleted = true, deleted
	}
	if g.Since.Sub(name.Appeared) < g.Pending { // somebody else has just created it
		g.facts.NewScope = verdict.Change{Match: rbac.Yes, At: name.Appeared, Scope: group}
	}
}

func (g *gathering) needsGrants() bool {
	switch {
	case g.facts.Write.Match == rbac.Yes, g.facts.Records.GroupMissing, g.Scope == "":
		return false
	case g.facts.NewScope.Match != rbac.No:
		return g.Scope.Container() != scope.Root // a subscription's alias has no assignments
	}
	return g.listable()
}

// listable reports whether a list of role assignments can judge the need.
func (g *gathering) listable() bool {
	return g.Refusal.Reason == reason.AccessRefused && g.Action.Name != "" && g.Scope != ""
}

func (g *gathering) readGrants(ctx context.Context) {
	e := g.Reader.Grants(ctx, rbac.Query{Principal: g.Principal, Scope: g.Scope, Freshness: g.Freshness, AnyReplica: true})
	for i, grant := range e.Grants {
		// Reads trail a definition that the program has written.
		if written := g.writtenRole(grant.Role.ID); written != nil && written.UpdatedOn.After(grant.Role.UpdatedOn) {
			e.Grants[i].Role = written
		}
	}
	g.facts.Records = verdict.Records{
		Listed: true, Complete: e.Complete, Grant: e.Find(g.Action), Unreadable: unreadable(e.Err),
		Read: e.Read, Fault: refusal.Transient(e.Err) || !e.Complete && g.facts.Records.Fault,
	}
}

// unreadable says why evidence could not be read, without quoting the service.
func unreadable(err error) string {
	switch status := refusal.Status(err); {
	case status == http.StatusForbidden:
		return "reading them is refused too"
	case refusal.HasCode(err, "ResourceGroupNotFound", "ResourceNotFound", "SubscriptionNotFound"):
		return "the scope does not exist, or was deleted"
	case errors.Is(err, rbac.ErrUnaccounted):
		return rbac.ErrUnaccounted.Error()
	case status != 0:
		return fmt.Sprintf("reading them gave HTTP %d", status)
	}
	return ""
}
