package rbac

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/managementgroups/armmanagementgroups"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/scope"
)

// GroupName is what the name check says of a management group. Nothing else tells a missing group from a forbidden one.
type GroupName struct {
	// Missing means that the name is available, and that no replica has lately said otherwise.
	Missing bool
	// Appeared is when the name was first taken, if it was seen to be available before.
	Appeared time.Time

	taken time.Time // when a replica last said so
}

func mergeNames(earlier, later GroupName) GroupName {
	later.Appeared = earlier.Appeared
	later.taken = clock.Later(earlier.taken, later.taken)
	later.Missing = later.Missing && time.Since(later.taken) >= lately
	if earlier.Missing && !later.Missing {
		later.Appeared = time.Now()
	}
	return later
}

// GroupName asks whether a management group's name is available.
func (r *Reader) GroupName(ctx context.Context, group scope.Scope, want Freshness) (GroupName, Stamp, error) {
	return r.names.get(ctx, r.key(group, ""), want, func(ctx context.Context) (GroupName, error) {
		c, err := armmanagementgroups.NewAPIClient(r.azure.Credential(), r.azure.ARMOptions())
		if err != nil {
			return GroupName{}, err
		}
		result, err := c.CheckNameAvailability(ctx, armmanagementgroups.CheckNameAvailabilityRequest{
			Name: new(group.Name()), Type: new("Microsoft.Management/managementGroups"),
		}, nil)
		if client.Value(result.NameAvailable) {
			return GroupName{Missing: true}, err
		}
		return GroupName{taken: time.Now()}, err
	})
}

// Holds reports whether inner lies within outer, looking up the hierarchy if their paths do not show it.
func (r *Reader) Holds(ctx context.Context, outer, inner scope.Scope) Match {
	isRoot := outer.IsGroup() && strings.EqualFold(outer.Name(), r.azure.Caller().Tenant)
	if outer.Contains(inner) || isRoot && inner.Container() != scope.Root {
		return Yes
	}
	member := inner.Subscription()
	if member == "" {
		member = inner.Container()
	}
	if !outer.IsGroup() || member == scope.Root || member == "" {
		return No
	}
	chain, _, err := r.ancestors.get(ctx, r.key(member, ""), Freshness{MaxAge: time.Minute}, func(ctx context.Context) ([]string, error) {
		return r.readAncestors(ctx, member)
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
