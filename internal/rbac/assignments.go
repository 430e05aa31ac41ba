package rbac

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
	"golang.org/x/time/rate"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// Query asks what a principal holds at a scope.
type Query struct {
	Principal string // a GUID
	Scope     scope.Scope
	Freshness
	// AnyReplica counts a grant that the last list lacks, if one showed it lately. That is right for ruling out a
	// denial, and wrong for inferring access.
	AnyReplica bool
}

var readAssignments = Action{Name: "Microsoft.Authorization/roleAssignments/read"}

// ErrUnaccounted means that the caller could list assignments although none of its own allows that. Lighthouse
// delegations are never listed, and show only in this way.
const ErrUnaccounted = client.Permanent("those listed do not account for the caller's own access")

// Grants reads the evidence at the widest scope that it can, so that many calls share one list. Whatever fails leaves
// it incomplete.
func (r *Reader) Grants(ctx context.Context, q Query) Evidence {
	self, err := r.azure.Self(ctx)
	if err != nil {
		return Evidence{Err: err}
	}
	if _, ok := scope.GUID(q.Principal); !ok {
		return Evidence{Err: client.Permanent("the principal's object ID is not known")}
	}
	other := self.Object != "" && self.Object != q.Principal
	subscription := q.Scope.Subscription()
	if subscription == "" {
		return r.grantsAt(ctx, q, q.Scope.Container(), other)
	}
	e := r.grantsAt(ctx, q, subscription, other)

	// The caller may hold a role on only a resource group or a resource. Few calls can share those lists, and most
	// that cannot read the subscription hold no role at all.
	budget := r.budgets.Ensure(r.key(subscription, ""), func() *rate.Limiter { return rate.NewLimiter(0.5, 30) })
	overBudget := tooWide(e.Err) && q.Optional && !budget.Allow()
	places := []scope.Scope{subscription, q.Scope.Container(), q.Scope.Resource(), q.Scope}
	if overBudget {
		places, q.MaxAge = places[:2], time.Hour
	}
	for _, at := range slices.Compact(places)[1:] {
		if !tooWide(e.Err) {
			break
		}
		narrower := r.grantsAt(ctx, q, at, other)
		if status := refusal.Status(narrower.Err); status != http.StatusForbidden && status != http.StatusNotFound {
			e = narrower
		}
	}
	return e
}

// tooWide reports whether a list at a narrower scope might succeed.
func tooWide(err error) bool {
	return refusal.Status(err) == http.StatusForbidden || errors.Is(err, ErrUnaccounted)
}

// grantsAt answers q from the lists at one scope. other means that the principal is not the caller.
func (r *Reader) grantsAt(ctx context.Context, q Query, at scope.Scope, other bool) Evidence {
	filter := "assignedTo('" + q.Principal + "')"
	if at.Subscription() == "" {
		filter = "atScope() and " + filter // or the groups below would pass for those above
	}
	rows, read, err := r.list(ctx, q, at, filter)
	// assignedTo is only for users and service principals, and another principal may be a group.
	if other && (err == nil || refusal.Status(err) == http.StatusBadRequest) {
		own, ownRead, ownErr := r.list(ctx, q, at, "principalId eq '"+q.Principal+"'")
		if at.Subscription() == "" {
			own = slices.DeleteFunc(own, func(a assignment) bool { return !a.scope.Contains(q.Scope) })
		}
		rows = append(rows, own...)
		read = read.With(ownRead)
		err = cmp.Or(err, ownErr)
	}
	e := r.evaluate(ctx, q.Principal, rows, at, q.Freshness)
	e.Read = e.Read.With(read)
	e.Err = cmp.Or(err, e.Err)
	if e.Err == nil {
		e.Err = r.account(ctx, e, rows, at, other)
	}
	e.Complete = e.Err == nil
	return e
}

// account returns an error unless a listed role lets the caller list assignments at a scope.
func (r *Reader) account(ctx context.Context, e Evidence, rows []assignment, at scope.Scope, other bool) error {
	if other {
		self, _ := r.azure.Self(ctx) // known by now
		return r.grantsAt(ctx, Query{Principal: self.Object, Scope: at, Freshness: Freshness{MaxAge: time.Minute}}, at, false).Err
	}
	readers := map[string]bool{}
	for _, g := range e.Grants {
		readers[g.Role.ID] = g.Role.Allows(readAssignments) != No
	}
	if slices.ContainsFunc(rows, func(a assignment) bool { return readers[a.role] && (a.scope.IsGroup() || a.scope.Contains(at)) }) {
		return nil
	}
	return ErrUnaccounted
}

// list returns the rows that reach q.Scope. If the list fails, those are the rows of the last minute that q counts.
func (r *Reader) list(ctx context.Context, q Query, at scope.Scope, filter string) ([]assignment, Stamp, error) {
	all, read, err := r.assignments.get(ctx, r.key(at, filter), q.Freshness, func(ctx context.Context) (listing, error) {
		listed, err := ListAssignments(ctx, r.azure, at, filter)
		rows := listing{}
		for _, row := range listed {
			p := client.Value(client.Value(row).Properties)
			a, rowErr := newAssignment(p.RoleDefinitionID, p.PrincipalID, p.Scope)
			if rowErr != nil {
				return nil, rowErr
			}
			a.conditional = client.Value(p.Condition) != ""
			a.changed = r.azure.Local(clock.Later(client.Value(p.CreatedOn), client.Value(p.UpdatedOn)))
			rows.add(a)
		}
		return rows, err
	})
	rows := all.reaching(q.Scope, q.AnyReplica)
	if err != nil {
		rows = slices.DeleteFunc(rows, func(a assignment) bool { return !q.AnyReplica || time.Since(a.listed) >= lately })
	}
	return rows, read, err
}

// ListAssignments lists the role assignments that a filter selects at a scope.
func ListAssignments(ctx context.Context, azure *client.Azure, at scope.Scope, filter string) ([]*armauthorization.RoleAssignment, error) {
	c, err := armauthorization.NewRoleAssignmentsClient("", azure.Credential(), azure.ARMOptions())
	if err != nil {
		return nil, err
	}
	// This client escapes neither the scope nor the filter.
	filter = client.EscapeFilter(filter)
	pager := c.NewListForScopePager(at.Path(), &armauthorization.RoleAssignmentsClientListForScopeOptions{Filter: &filter})
	return client.Collect(ctx, pager, func(p armauthorization.RoleAssignmentsClientListForScopeResponse) []*armauthorization.RoleAssignment {
		return p.Value
	})
}

// evaluate joins rows with their roles.
func (r *Reader) evaluate(ctx context.Context, principal string, rows []assignment, listedAt scope.Scope, want Freshness) Evidence {
	type sameRole struct {
		role        string
		conditional bool
	}
	var e Evidence
	index := map[sameRole]int{}
	for _, a := range rows {
		if a.principal != principal {
			e.holders = append(e.holders, a.principal)
		}
		i, seen := index[sameRole{a.role, a.conditional}]
		if !seen {
			i = len(e.Grants)
			index[sameRole{a.role, a.conditional}] = i
			e.Grants = append(e.Grants, Grant{Role: &Role{ID: a.role}, Conditional: a.conditional, Oldest: a.changed})
		}
		g := &e.Grants[i]
		g.Oldest = clock.Earlier(g.Oldest, a.changed)
		if !a.changed.Before(g.Newest) {
			g.Newest, g.Scope = a.changed, a.scope
		}
	}
	e.Read, e.Err = r.readRoles(ctx, e.Grants, listedAt, want)
	return e
}
