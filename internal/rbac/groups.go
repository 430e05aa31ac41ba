package rbac

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/managementgroups/armmanagementgroups"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/scope"
)

// GroupIsMissing reports whether a management group's name is still available. Nothing else tells a
// missing group from a forbidden one.
func (r *Reader) GroupIsMissing(ctx context.Context, group scope.Scope, since time.Time) (bool, error) {
	missing, _, err := r.names.get(ctx, group.Key(), since, nil, func() (bool, error) {
		c, err := armmanagementgroups.NewAPIClient(r.azure.Credential(), r.azure.ARMOptions())
		if err != nil {
			return false, err
		}
		return send(r, func() (bool, error) {
			result, err := c.CheckNameAvailability(ctx, armmanagementgroups.CheckNameAvailabilityRequest{
				Name: new(group.Name()), Type: new("Microsoft.Management/managementGroups"),
			}, nil)
			return client.Value(result.NameAvailable), err
		})
	})
	return missing, err
}

// Holds reports whether inner lies within outer, looking up the hierarchy if their paths do not show it.
func (r *Reader) Holds(ctx context.Context, outer, inner scope.Scope) Match {
	if outer.Contains(inner) {
		return Yes
	}
	member := inner.Subscription()
	if member == "" {
		member = inner.Container()
	}
	if !outer.IsGroup() || member == scope.Root || member == "" {
		return No
	}
	chain, _, err := r.ancestors.get(ctx, member.Key(), time.Now().Add(-time.Minute), nil, func() ([]string, error) {
		return send(r, func() ([]string, error) { return r.readAncestors(ctx, member) })
	})
	switch {
	case err != nil:
		return Maybe
	case slices.ContainsFunc(chain, func(name string) bool { return strings.EqualFold(name, outer.Name()) }):
		return Yes
	}
	return No
}

func (r *Reader) readAncestors(ctx context.Context, member scope.Scope) ([]string, error) {
	c, err := armmanagementgroups.NewEntitiesClient(r.azure.Credential(), r.azure.ARMOptions())
	if err != nil {
		return nil, err
	}
	filter := "name eq '" + strings.ReplaceAll(member.Name(), "'", "''") + "'"
	page, err := c.NewListPager(&armmanagementgroups.EntitiesClientListOptions{Filter: &filter}).NextPage(ctx)
	if err != nil {
		return nil, err
	}
	for _, entity := range client.Values(page.Value) {
		if member.Equal(scope.Nearest(client.Value(entity.ID))) {
			return client.Values(client.Value(entity.Properties).ParentNameChain), nil
		}
	}
	return nil, errors.New("the hierarchy does not show it")
}
