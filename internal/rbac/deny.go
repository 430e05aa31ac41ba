package rbac

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/scope"
)

const everyone = "00000000-0000-0000-0000-000000000000"

// Denials are the deny assignments that may bind one principal at one scope.
type Denials []denial

type denial struct {
	name        string
	binds       Match
	permissions []Permission
}

// Blocks reports whether a deny assignment blocks the action, and names it.
func (denials Denials) Blocks(a Action) (blocked Match, name string) {
	for _, d := range denials {
		for _, p := range d.permissions {
			if match := min(d.binds, p.Covers(a)); match > blocked {
				blocked, name = match, d.name
			}
		}
	}
	return blocked, name
}

// Denials reads the deny assignments. The principal's grants show some of the groups that it is in.
func (r *Reader) Denials(ctx context.Context, principal string, at scope.Scope, grants Evidence) (Denials, error) {
	rows, err := r.listDenials(ctx, at, "atScope()")
	if err != nil {
		return nil, err
	}
	var denials Denials
	is := append([]string{principal}, grants.holders...)
	isOrAll := append([]string{everyone}, is...)
	listAssigned := sync.OnceValues(func() ([]*armauthorization.DenyAssignment, error) {
		return r.listDenials(ctx, at, "assignedTo('"+principal+"')")
	})
	for _, row := range rows {
		p := client.Value(client.Value(row).Properties)
		place := scope.Nearest(client.Value(p.Scope))
		if !place.Equal(at) && (client.Value(p.DoNotApplyToChildScopes) || !place.IsGroup() && !place.Contains(at)) {
			continue
		}
		named := among(p.Principals, isOrAll)
		if _, known := scope.GUID(principal); named == Maybe && known {
			// Only the service knows the rest of the principal's groups.
			assigned, assignedErr := listAssigned()
			if slices.ContainsFunc(assigned, func(a *armauthorization.DenyAssignment) bool {
				return strings.EqualFold(client.Value(client.Value(a).ID), client.Value(row.ID))
			}) {
				named = Yes
			} else if assignedErr == nil {
				named = No
			}
		}
		d := denial{name: client.Value(p.DenyAssignmentName), binds: min(named, Yes-among(p.ExcludePrincipals, is))}
		if principal == "" {
			d.binds = min(d.binds, Maybe)
		}
		for _, b := range client.Values(p.Permissions) {
			d.permissions = append(d.permissions, Permission{
				client.Values(b.Actions), client.Values(b.NotActions), client.Values(b.DataActions), client.Values(b.NotDataActions),
				client.Value(b.Condition),
			})
		}
		denials = append(denials, d)
	}
	return denials, nil
}

// among reports whether principals has one of ids. A group that is not one of them may still hold the principal.
func among(principals []*armauthorization.Principal, ids []string) Match {
	match := No
	for _, p := range client.Values(principals) {
		if id, ok := scope.GUID(client.Value(p.ID)); ok && slices.Contains(ids, id) {
			return Yes
		}
		if strings.EqualFold(client.Value(p.Type), "Group") {
			match = Maybe
		}
	}
	return match
}

func (r *Reader) listDenials(ctx context.Context, at scope.Scope, filter string) ([]*armauthorization.DenyAssignment, error) {
	c, err := armauthorization.NewDenyAssignmentsClient("", r.azure.Credential(), r.azure.ARMOptions())
	if err != nil {
		return nil, err
	}
	return nearest(at, func(at scope.Scope) ([]*armauthorization.DenyAssignment, error) {
		pager := c.NewListForScopePager(at.Path(), &armauthorization.DenyAssignmentsClientListForScopeOptions{Filter: &filter})
		return client.Collect(ctx, pager, func(p armauthorization.DenyAssignmentsClientListForScopeResponse) []*armauthorization.DenyAssignment {
			return p.Value
		})
	})
}
