package waitfortest_test

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/managementgroups/armmanagementgroups"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/waitfor/waitfortest"
)

// everyMinute stands for the code under test.
type everyMinute struct{}

func (everyMinute) Do(req *policy.Request) (*http.Response, error) {
	for {
		resp, err := req.Clone(req.Raw().Context()).Next()
		if err != nil || resp.StatusCode != http.StatusForbidden {
			return resp, err
		}
		time.Sleep(time.Minute)
	}
}

func TestNewGroupLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		az := waitfortest.New(&waitfortest.Options{Cloud: cloud.AzureChina, Lags: waitfortest.Lags{ManagementGroup: 15 * time.Minute}})
		az.Grant(waitfortest.Grant{Role: waitfortest.Owner, Scope: waitfortest.RootScope})
		client, err := armmanagementgroups.NewClient(az.Credential(), az.ARMClientOptions(everyMinute{}))
		require.NoError(t, err)
		start := time.Now()
		poller, err := client.BeginCreateOrUpdate(t.Context(), "new", armmanagementgroups.CreateManagementGroupRequest{}, nil)
		require.NoError(t, err)
		_, err = poller.PollUntilDone(t.Context(), nil)
		require.NoError(t, err)
		require.Equal(t, 15*time.Minute, time.Since(start))
		require.True(t, az.Requests()[0].Changed)
		require.Contains(t, az.Requests()[0].URL, "https://management.chinacloudapi.cn/")
	})
}

func TestRolesReachAVaultThroughGroupsAndSubscriptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		az := waitfortest.New(nil)
		group := az.AddManagementGroup(waitfortest.ManagementGroup{Name: "g"})
		subscription := az.AddSubscription(waitfortest.Subscription{Parent: group, Lag: 2 * time.Minute})
		id, url := az.AddVault(waitfortest.Vault{Name: "kv", ResourceGroup: az.AddResourceGroup(subscription, "rg"), Lag: time.Minute})
		az.AddSecret(id, "s", "v")
		team, user := az.AddPrincipal(waitfortest.Principal{Type: waitfortest.SecurityGroup}), az.AddPrincipal(waitfortest.Principal{})
		az.AddMember(team, user)
		role := az.AddRole(waitfortest.Role{DataActions: []string{"Microsoft.KeyVault/*"}})
		grant := az.Grant(waitfortest.Grant{PrincipalID: team, Role: role, Scope: group})

		client, err := azsecrets.NewClient(url, az.CredentialFor(user), &azsecrets.ClientOptions{ClientOptions: az.ClientOptions()})
		require.NoError(t, err)
		read := func() error {
			_, err := client.GetSecret(t.Context(), "s", "", nil)
			return err
		}
		require.ErrorAs(t, read(), new(*net.DNSError))
		time.Sleep(time.Minute)
		require.ErrorContains(t, read(), "ForbiddenByRbac")
		time.Sleep(time.Minute)
		require.NoError(t, read())
		az.Revoke(grant)
		require.ErrorContains(t, read(), "ForbiddenByRbac")

		az.AddVault(waitfortest.Vault{Name: "kv", AccessPolicies: true})
		az.AddAccessPolicy("kv", waitfortest.AccessPolicy{PrincipalID: user, Secrets: []string{"get"}})
		require.NoError(t, read())
	})
}

func TestOnlyALaggingGrantLooksNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		az := waitfortest.New(nil)
		az.Grant(waitfortest.Grant{Role: waitfortest.Reader, Scope: waitfortest.SubscriptionScope})
		az.Grant(waitfortest.Grant{Role: waitfortest.Owner, Scope: waitfortest.SubscriptionScope, Lag: time.Minute})
		client, err := armauthorization.NewRoleAssignmentsClient(waitfortest.SubscriptionID, az.Credential(), az.ARMClientOptions())
		require.NoError(t, err)
		page, err := client.NewListForSubscriptionPager(nil).NextPage(t.Context())
		require.NoError(t, err)
		require.Equal(t, 24*time.Hour, time.Since(*page.Value[0].Properties.CreatedOn))
		require.Zero(t, time.Since(*page.Value[1].Properties.CreatedOn))
	})
}

func TestTransport(t *testing.T) {
	client := http.Client{Transport: waitfortest.New(nil).Transport()}
	resp, err := client.Get("https://graph.microsoft.com/v1.0/groups/" + waitfortest.CallerID)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusUnauthorized, resp.StatusCode)
}
