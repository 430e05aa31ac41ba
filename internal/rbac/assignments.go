package rbac

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// Query asks what a principal holds at a scope.
type Query struct {
	Principal string // a GUID
	Scope     scope.Scope

	// At is where to list, so that many scopes share one list. It holds Scope, which is the default.
	// What is assigned between the two is read only if Action is not found without it.
	At     scope.Scope
	Action Action

	// Since is the oldest list that will do. With Strict it holds for custom roles too.
	Since  time.Time
	Strict bool
}

type assignment struct {
	role, principal string
	scope           scope.Scope
	conditional     bool
	changed         time.Time
}

type listing struct{ scope, filter string }

var readAssignments = Action{Name: "Microsoft.Authorization/roleAssignments/read"}

// ErrUnaccounted means that the caller could list assignments although none of its own allows that.
const ErrUnaccounted = client.Permanent("those listed do not account for the caller's own access")

// Grants reads the evidence. Whatever fails leaves it incomplete.
func (r *Reader) Grants(ctx context.Context, q Query) Evidence {
	self, err := r.Self(ctx)
	if _, ok := scope.GUID(q.Principal); !ok && err == nil {
		err = client.Permanent("the principal's object ID is not known")
	}
	if err != nil {
		return Evidence{Err: err, Read: time.Now()}
	}
	other := self.Object != "" && self.Object != q.Principal
	assigned := "assignedTo('" + q.Principal + "')"

	at, exists, rows, read, err := r.listNearest(ctx, q, "atScope() and "+assigned)
	if err != nil && (!other || refusal.Status(err) != http.StatusBadRequest) {
		return Evidence{Err: err, Read: read}
	}
	e := r.evaluate(ctx, q, at, rows)
	accounted := e.Find(readAssignments).Match != No

	// assignedTo is only for users and service principals, and another principal may be a group.
	var wider []string
	if other {
		wider = append(wider, "principalId eq '"+q.Principal+"'")
	}
	if err == nil && exists && !at.Equal(q.Scope) && e.Find(q.Action).Match != Yes {
		wider = append(wider, assigned)
	}
	for _, filter := range wider {
		more, _, listErr := r.list(ctx, at, filter, q.Since)
		err = cmp.Or(err, listErr)
		rows = slices.Concat(rows, slices.DeleteFunc(slices.Clone(more), func(a assignment) bool {
			// These lists go down as well as up. Only a subscription has no groups below it.
			return !a.scope.Contains(q.Scope) && (!a.scope.IsGroup() || at.Subscription() == "")
		}))
	}
	if wider != nil {
		e = r.evaluate(ctx, q, at, rows)
	}
	if other {
		accounted = r.Grants(ctx, Query{Principal: self.Object, Scope: at, Since: time.Now().Add(-time.Minute)}).Complete
	}
	// Lighthouse delegations are never listed. They show only as access that no row explains.
	if e.Err = cmp.Or(err, e.Err); e.Err == nil && !accounted {
		e.Err = ErrUnaccounted
	}
	e.Read, e.Complete = read, e.Err == nil
	return e
}

// listNearest lists at the nearest scope that exists, and reports whether that is the one asked for.
func (r *Reader) listNearest(ctx context.Context, q Query, filter string) (at scope.Scope, exists bool, rows []assignment, read time.Time, err error) {
	start := cmp.Or(q.At, q.Scope)
	rows, err = nearest(start, func(s scope.Scope) (rows []assignment, err error) {
		at = s
		rows, read, err = r.list(ctx, at, filter, q.Since)
		return rows, err
	})
	// A caller may hold a role on one resource and none around it. That list serves nobody else,
	// so it gets only what the budget can spare.
	if resource := q.Scope.Resource(); refusal.Status(err) == http.StatusForbidden && at == at.Container() &&
		resource != resource.Container() && at.Subscription() != "" && r.budget.Tokens() > budgetBurst/2 {
		if rows, read, err := r.list(ctx, resource, filter, q.Since); err == nil {
			return resource, true, rows, read, nil
		}
	}
	return at, at == start, rows, read, err
}

// nearest reads at a scope, and further up for as long as that does not exist.
func nearest[T any](at scope.Scope, read func(scope.Scope) (T, error)) (T, error) {
	for ; ; at = at.Parent() {
		value, err := read(at)
		if refusal.Status(err) != http.StatusNotFound || at.Parent().Subscription() == "" {
			return value, err
		}
	}
}

func (r *Reader) list(ctx context.Context, at scope.Scope, filter string, since time.Time) ([]assignment, time.Time, error) {
	return r.assignments.get(ctx, listing{at.Key(), filter}, since, nil, func() ([]assignment, error) {
		listed, err := send(r, func() ([]*armauthorization.RoleAssignment, error) { return ListAssignments(ctx, r.azure, at, filter) })
		var rows []assignment
		for _, row := range listed {
			p := client.Value(client.Value(row).Properties)
			a, rowErr := newAssignment(p.RoleDefinitionID, p.PrincipalID, p.Scope)
			a.conditional, a.changed = client.Value(p.Condition) != "", Later(client.Value(p.CreatedOn), client.Value(p.UpdatedOn))
			rows, err = append(rows, a), cmp.Or(err, rowErr)
		}
		return rows, err
	})
}

func newAssignment(roleID, principalID, at *string) (assignment, error) {
	a := assignment{scope: scope.Nearest(client.Value(at))}
	a.role, _ = scope.TrailingGUID(client.Value(roleID))
	a.principal, _ = scope.GUID(client.Value(principalID))
	if a.role == "" || a.scope == "" {
		return a, client.Permanent("an assignment has no valid role or scope")
	}
	return a, nil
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

// evaluate joins the rows that reach q.Scope with their roles.
func (r *Reader) evaluate(ctx context.Context, q Query, at scope.Scope, rows []assignment) Evidence {
	type sameRole struct {
		role        string
		conditional bool
	}
	var e Evidence
	index, places := map[sameRole]int{}, map[string]scope.Scope{}
	for _, a := range rows {
		if !a.scope.IsGroup() && !a.scope.Contains(q.Scope) {
			continue
		}
		if a.principal != q.Principal {
			e.holders = append(e.holders, a.principal)
		}
		i, seen := index[sameRole{a.role, a.conditional}]
		if !seen {
			i, index[sameRole{a.role, a.conditional}] = len(e.Grants), len(e.Grants)
			e.Grants = append(e.Grants, Grant{Role: &Role{ID: a.role}, Conditional: a.conditional, Oldest: a.changed})
			// A custom role can be read wherever it can be assigned, and we may have no access further up.
			if places[a.role] = at; at.Contains(a.scope) {
				places[a.role] = a.scope
			}
		}
		g := &e.Grants[i]
		if a.changed.Before(g.Oldest) {
			g.Oldest = a.changed
		}
		if !a.changed.Before(g.Newest) {
			g.Newest, g.Scope = a.changed, a.scope
		}
	}
	roles, err := r.readRoles(ctx, q, at, places)
	for i, g := range e.Grants {
		e.Grants[i].Role = cmp.Or(roles[g.Role.ID], g.Role)
	}
	if err != nil {
		e.Err = fmt.Errorf("a role definition could not be read: %w", err)
	}
	return e
}
