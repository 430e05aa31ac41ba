package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/examples/internal/console"
	"github.com/azsettle/azsettle/examples/internal/tenant"
	"github.com/azsettle/azsettle/waitfor"
	"github.com/azsettle/azsettle/waitfor/waitfortest"
)

func runIn(t *testing.T, azure *waitfortest.Azure, group string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), console.New(&out, 0), tenant.Simulated(azure, waitfor.Limits{}), group)
	return out.String(), err
}

func TestAContributorIsDeniedInThePreflightAndTheWhatIf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		azure, began := simulate(), time.Now()
		out, err := runIn(t, azure, waitfortest.ResourceGroupScope)
		require.NoError(t, err)
		assert.Less(t, time.Since(began), 26*time.Second)
		assert.Regexp(t, `MISSING +Microsoft.Authorization/roleAssignments/write`, out)
		assert.Regexp(t, `denied: .* cannot do Microsoft.Authorization/roleAssignments/write`, out)
		for _, r := range azure.Requests() {
			assert.False(t, r.Changed, r.URL)
		}
	})
}

func TestALaggingOwnerGetsTheChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		azure := simulate()
		azure.Grant(waitfortest.Grant{Role: waitfortest.Owner, Scope: waitfortest.ResourceGroupScope, Lag: 6 * time.Minute})
		out, err := runIn(t, azure, waitfortest.ResourceGroupScope)
		require.NoError(t, err)
		assert.Regexp(t, `(?s)unverified.*waiting.*Create .*/azsettle-app.*Create .*/roleAssignments/`, out)
		assert.NotContains(t, out, "denied")
	})
}

func TestOnlyAResourceGroupsIDWillDo(t *testing.T) {
	for _, group := range []string{"rg", waitfortest.SubscriptionScope, waitfortest.ResourceGroupScope + "/providers/A.B/c/d"} {
		_, err := runIn(t, simulate(), group)
		assert.ErrorContains(t, err, "is not a resource group's ID")
	}
}
