package waitfor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/managementgroups/armmanagementgroups"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armdeployments"

	"github.com/azsettle/azsettle/mgid"
	"github.com/azsettle/azsettle/waitfor"
	"github.com/azsettle/azsettle/waitfor/waitfortest"
)

// simulated returns a tenant in which the caller is a Contributor. A real program passes nil options.
// The context keeps the examples instant: without it, a wait confirms a success for 2 s.
func simulated() (context.Context, *waitfortest.Azure, azcore.TokenCredential, *waitfor.Options) {
	azure := waitfortest.New(nil)
	azure.Grant(waitfortest.Grant{Role: waitfortest.Contributor, Scope: waitfortest.RootScope})
	return waitfor.NoWait(context.Background(), time.Time{}), azure, azure.Credential(), &waitfor.Options{ClientOptions: azure.ClientOptions()}
}

var assignRoles = waitfor.Access{
	PrincipalID: waitfor.Caller,
	Scope:       waitfortest.ResourceGroupScope,
	Actions:     []string{"Microsoft.Authorization/roleAssignments/write"},
}

func ExamplePermission() {
	ctx, _, cred, options := simulated()
	result, err := waitfor.Permission(ctx, cred, waitfor.Access{
		PrincipalID: waitfor.Caller,
		Scope:       waitfortest.ResourceGroupScope,
		Actions:     []string{"Microsoft.Resources/deployments/write"},
	}, options)
	fmt.Println(result.Observed, err)
	// Output: false <nil>
}

func ExampleUntil() {
	ctx, azure, cred, options := simulated()
	azure.AddManagementGroup(waitfortest.ManagementGroup{Name: "platform"})
	groups, err := armmanagementgroups.NewClient(cred, azure.ARMClientOptions())
	if err != nil {
		log.Fatal(err)
	}
	_, err = waitfor.Until(ctx, cred, func(ctx context.Context) (bool, error) {
		root, err := groups.Get(ctx, waitfortest.TenantID, &armmanagementgroups.ClientGetOptions{
			Expand: new(armmanagementgroups.ManagementGroupExpandTypeChildren),
		})
		if err != nil {
			return false, err
		}
		return slices.ContainsFunc(root.Properties.Children, func(child *armmanagementgroups.ManagementGroupChildInfo) bool {
			return *child.Name == "platform"
		}), nil
	}, options)
	fmt.Println(err)
	// Output: <nil>
}

func ExampleCheck() {
	ctx, _, cred, options := simulated()
	report, err := waitfor.Check(ctx, cred, waitfor.Access{
		PrincipalID: waitfor.Caller,
		Scope:       waitfortest.ResourceGroupScope,
		Actions:     []string{"Microsoft.Resources/deployments/write", "Microsoft.Authorization/roleAssignments/write"},
	}, options)
	fmt.Println(errors.Is(err, waitfor.ErrDenied), report.Missing)
	// Output: true [Microsoft.Authorization/roleAssignments/write]
}

func ExampleNarrowestRole() {
	ctx, _, cred, options := simulated()
	role, err := waitfor.NarrowestRole(ctx, cred, assignRoles, options)
	fmt.Println(role.Name, err)
	// Output: Role Based Access Control Administrator <nil>
}

func ExampleManagementGroup() {
	ctx, azure, cred, options := simulated()
	azure.AddManagementGroup(waitfortest.ManagementGroup{Name: "ELZDemo"})
	result, err := waitfor.ManagementGroup(ctx, cred, mgid.MustParse("elzdemo"), options)
	fmt.Println(result.Observed, err)
	// Output: true <nil>
}

func ExamplePrincipal() {
	ctx, azure, cred, options := simulated()
	objectID := azure.AddPrincipal(waitfortest.Principal{})
	result, err := waitfor.Principal(ctx, cred, objectID, options)
	fmt.Println(result.Observed, err)
	// Output: true <nil>
}

func ExampleToken() {
	ctx, _, cred, options := simulated()
	result, err := waitfor.Token(ctx, cred, policy.TokenRequestOptions{Scopes: []string{"https://management.azure.com/.default"}}, options)
	fmt.Println(result.Attempts, err)
	// Output: 1 <nil>
}

// The official poller returns no error for a what-if that is denied. Retry does.
func ExampleRetry() {
	ctx, azure, cred, options := simulated()
	options.Limits.Grace = -1 // deny at once, not after 20 s
	deployments, err := armdeployments.NewDeploymentsClient(waitfortest.SubscriptionID, cred, azure.ARMClientOptions())
	if err != nil {
		log.Fatal(err)
	}
	request := armdeployments.DeploymentWhatIf{Properties: &armdeployments.DeploymentWhatIfProperties{
		Mode:     new(armdeployments.DeploymentModeIncremental),
		Template: map[string]any{"resources": []map[string]string{{"type": "Microsoft.Authorization/roleAssignments", "name": "a"}}},
	}}
	_, err = waitfor.Retry(ctx, cred, func(ctx context.Context) error {
		poller, err := deployments.BeginWhatIf(ctx, waitfortest.ResourceGroupName, "preview", request, nil)
		if err == nil {
			_, err = poller.PollUntilDone(ctx, nil)
		}
		return err
	}, options)
	if stopped, ok := errors.AsType[*waitfor.Error](err); ok {
		fmt.Println(stopped.Verdict, stopped.Action)
	}
	// Output: denied Microsoft.Authorization/roleAssignments/write
}

func ExampleNoWait() {
	_, azure, cred, options := simulated()
	azure.Grant(waitfortest.Grant{Role: waitfortest.Owner, Scope: waitfortest.ResourceGroupScope, Lag: 4 * time.Minute})

	var firstRefused time.Time // kept between calls
	_, err := waitfor.Permission(waitfor.NoWait(context.Background(), firstRefused), cred, assignRoles, options)
	if stopped, ok := errors.AsType[*waitfor.Error](err); ok && errors.Is(err, waitfor.ErrNotYet) {
		fmt.Println(stopped.Verdict, stopped.Reason, stopped.RetryAfter > 0)
	}
	// Output: pending RecentGrant true
}

func ExampleWithChange() {
	ctx, _, cred, options := simulated()
	ctx = waitfor.WithChange(ctx, waitfortest.SubscriptionScope, time.Now()) // an earlier job has just assigned a role
	_, err := waitfor.Permission(ctx, cred, assignRoles, options)
	if stopped, ok := errors.AsType[*waitfor.Error](err); ok {
		fmt.Println(stopped.Verdict, stopped.Reason)
	}
	// Output: pending RecentWrite
}

func ExampleWithLimits() {
	ctx, _, cred, options := simulated()
	_, err := waitfor.Permission(waitfor.WithLimits(ctx, waitfor.Limits{Grace: -1}), cred, assignRoles, options)
	fmt.Println(errors.Is(err, waitfor.ErrDenied))
	// Output: true
}
