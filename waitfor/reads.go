package waitfor

import (
	"context"
	"strings"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/wait"
)

// A read is a harmless request that Azure lets through only for one action.
type read struct {
	action rbac.Action
	path   string
}

// readsAt returns the reads that can be made at a scope. Most ask for a name that does not exist:
// Azure authorises before it looks, so 403 means no and 404 means yes.
func readsAt(s scope.Scope) []read {
	var reads []read
	add := func(resourceType, path, version string) {
		reads = append(reads, read{rbac.Action{Name: resourceType + "/read"}, path + "api-version=" + version})
	}
	within := func(resourceType, version string) {
		add(resourceType, s.Path()+"/providers/"+resourceType+"/"+wait.MissingName()+"?", version)
	}
	const resourceGroups = "Microsoft.Resources/subscriptions/resourceGroups"
	isResourceGroup := s == s.Container() && s.Parent() == s.Subscription()
	switch {
	case s.IsGroup():
		add("Microsoft.Management/managementGroups", s.Path()+"?", "2021-04-01")
	case s == s.Subscription():
		add("Microsoft.Resources/subscriptions", s.Path()+"?", "2022-12-01")
		add(resourceGroups, s.Path()+"/resourceGroups/"+wait.MissingName()+"?", "2021-04-01")
	case isResourceGroup:
		add(resourceGroups, s.Path()+"?", "2021-04-01")
	}
	// Reading any other type needs one of its API versions.
	for _, known := range [][2]string{{"Microsoft.KeyVault/vaults", client.VaultAPIVersion}, {"Microsoft.Storage/storageAccounts", "2023-01-01"}} {
		if s.Is(known[0]) {
			add(known[0], s.Path()+"?", known[1])
		} else if isResourceGroup {
			within(known[0], known[1])
		}
	}
	const assignments = "Microsoft.Authorization/roleAssignments"
	add(assignments, s.Path()+"/providers/"+assignments+"?$filter=principalId%20eq%20'00000000-0000-0000-0000-000000000001'&", "2022-04-01")
	if s == s.Container() {
		within("Microsoft.Resources/deployments", "2021-04-01")
		within("Microsoft.Authorization/policyAssignments", "2022-06-01")
		if !isResourceGroup {
			within("Microsoft.Authorization/policyDefinitions", "2021-06-01")
		}
	}
	return reads
}

func (r read) isFor(a rbac.Action) bool { return !a.Data && strings.EqualFold(a.Name, r.action.Name) }

// probe makes the read. A refusal is put in terms of wanted, which the read is or stands in for.
func (q *inquiry) probe(r read, wanted rbac.Action) wait.Probe {
	return func(ctx context.Context) error {
		_, err := client.Get[struct{}](ctx, q.Azure, r.path)
		if refusal.HasCode(err, "ResourceGroupNotFound", "ResourceNotFound", "DeploymentNotFound", "PolicyAssignmentNotFound", "PolicyDefinitionNotFound") {
			return nil
		}
		if refused := refusal.FromError(err); refused != nil && refused.Reason == reason.AccessRefused {
			return refused.Restated(refused.Reason, wait.NeedOf(wanted, q.scope))
		}
		return err
	}
}
