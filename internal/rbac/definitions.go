package rbac

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/scope"
)

// The official client's models leave out a definition's updatedOn and conditions, and its permissions
// client reaches only resource groups and resources, so this file reads both directly.
const (
	definitionsPath    = "/providers/Microsoft.Authorization/roleDefinitions"
	definitionsVersion = "?api-version=2022-05-01-preview" // the stable one has no conditions
	permissionsPath    = "/providers/Microsoft.Authorization/permissions?api-version=2022-04-01"
)

const (
	builtInAge = time.Hour
	customAge  = 10 * time.Minute
	manyRoles  = 16 // beyond this, one list of every role is quicker than a request for each
)

type definition struct {
	Name       string
	Properties *Role
}

// Role reads a role's definition at a scope where it can be assigned.
func (r *Reader) Role(ctx context.Context, id string, at scope.Scope) (*Role, error) {
	return r.role(ctx, Query{Since: time.Now().Add(-faultAge)}, id, func() (*Role, error) { return r.getRole(ctx, id, at) })
}

func (r *Reader) role(ctx context.Context, q Query, id string, load func() (*Role, error)) (*Role, error) {
	role, _, err := r.roles.get(ctx, id, q.Since, func(role *Role, age time.Duration) bool {
		return role != nil && (role.BuiltIn() && age < builtInAge || !q.Strict && age < customAge)
	}, load)
	return role, err
}

func (r *Reader) getRole(ctx context.Context, id string, at scope.Scope) (*Role, error) {
	d, err := client.Get[definition](ctx, r.azure, at.Path()+definitionsPath+"/"+id+definitionsVersion)
	if err != nil {
		return nil, err
	}
	if d.Properties == nil || d.Properties.Permissions == nil {
		return nil, client.Permanent("the definition has no permissions")
	}
	d.Properties.ID = id
	return d.Properties, nil
}

// Roles lists every role that can be assigned at a scope, by GUID.
func (r *Reader) Roles(ctx context.Context, at scope.Scope) (map[string]*Role, error) {
	listed, err := nearest(at, func(at scope.Scope) ([]definition, error) {
		return send(r, func() ([]definition, error) {
			return client.List[definition](ctx, r.azure, at.Path()+definitionsPath+definitionsVersion)
		})
	})
	roles := make(map[string]*Role, len(listed))
	for _, d := range listed {
		if id, ok := scope.GUID(d.Name); ok && d.Properties != nil && d.Properties.Permissions != nil {
			d.Properties.ID, roles[id] = id, d.Properties
		}
	}
	return roles, err
}

// readRoles reads each role at its place. It returns those that it could read.
func (r *Reader) readRoles(ctx context.Context, q Query, at scope.Scope, places map[string]scope.Scope) (map[string]*Role, error) {
	all := sync.OnceValues(func() (map[string]*Role, error) { return r.Roles(ctx, at) })
	var (
		group errgroup.Group
		mu    sync.Mutex
		roles = make(map[string]*Role, len(places))
	)
	group.SetLimit(manyRoles / 2)
	for id, place := range places {
		group.Go(func() error {
			role, err := r.role(ctx, q, id, func() (*Role, error) {
				if len(places) > manyRoles {
					if listed, _ := all(); listed[id] != nil {
						return listed[id], nil
					}
				}
				return r.getRole(ctx, id, place)
			})
			mu.Lock()
			defer mu.Unlock()
			roles[id] = role
			return err
		})
	}
	err := group.Wait()
	return roles, err
}

// Permissions asks Resource Manager what the caller may do at the nearest scope that exists. The answer
// has neither dates nor conditions, and may run ahead of enforcement.
func (r *Reader) Permissions(ctx context.Context, at scope.Scope) Evidence {
	blocks, err := nearest(at, func(at scope.Scope) ([]Permission, error) {
		return client.List[Permission](ctx, r.azure, at.Path()+permissionsPath)
	})
	e := Evidence{Read: time.Now(), Err: err, Complete: err == nil}
	for _, block := range blocks {
		e.Grants = append(e.Grants, Grant{Role: &Role{Permissions: []Permission{block}}})
	}
	// The API is not specified for management groups, where an empty answer may mean anything.
	if at.Subscription() == "" && len(blocks) == 0 {
		e.Complete = false
	}
	return e
}
