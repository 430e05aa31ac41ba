package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/examples/internal/console"
	"github.com/azsettle/azsettle/waitfor"
	"github.com/azsettle/azsettle/waitfor/waitfortest"
)

const seeds = 20

var silent = console.New(io.Discard, 0)

// realistic lags for minutes, on replicas that disagree.
func realistic(seed uint64) waitfortest.Options {
	return waitfortest.Options{Seed: seed, Replicas: 3, ReplicaSpread: 30 * time.Second, Lags: waitfortest.Lags{
		Subscription: 12 * time.Minute, Provider: 6 * time.Minute, Resource: time.Minute, Change: time.Minute,
		Principal: 3 * time.Minute, RoleDefinition: 2 * time.Minute, Assignment: 8 * time.Minute, AssignmentRead: time.Minute,
		Lock: 3 * time.Minute, VaultDNS: time.Minute, VaultItem: time.Minute, VaultPurge: 2 * time.Minute,
	}}
}

func stock(azure *waitfortest.Azure) *vendor {
	v := newVendor(silent, azure)
	v.waits.OnEvent = func(context.Context, waitfor.Event) {} // or long waits are logged
	return v
}

func withPolicy(t *testing.T, azure *waitfortest.Azure) *vendor {
	v := stock(azure)
	require.NoError(t, addPolicy(v))
	return v
}

func forEachSeed(t *testing.T, test func(*testing.T, *waitfortest.Azure)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { test(t, simulate(realistic(seed))) })
		})
	}
}

func TestStockClientsFail(t *testing.T) {
	forEachSeed(t, func(t *testing.T, azure *waitfortest.Azure) {
		assert.ErrorAs(t, cycle(t.Context(), silent, stock(azure)), new(*azcore.ResponseError))
	})
}

func TestThePolicyFinishes(t *testing.T) {
	forEachSeed(t, func(t *testing.T, azure *waitfortest.Azure) {
		require.NoError(t, cycle(t.Context(), silent, withPolicy(t, azure)))

		var registrations int
		for _, r := range azure.Requests() {
			if r.StatusCode == http.StatusOK && strings.Contains(r.URL, "/register?") {
				registrations++
			}
		}
		assert.Equal(t, 2*len(providers), registrations, "azcore never had to register a provider itself")
	})
}

// With every lag at once, stock clients get no further than the first, and the long waits hide the short ones.
func TestEachLagStopsStockClientsButNotThePolicy(t *testing.T) {
	const lag = 2 * time.Minute
	for name, c := range map[string]struct {
		lags    waitfortest.Lags
		failure string
	}{
		"subscription":    {waitfortest.Lags{Subscription: lag}, "subscription: 403 AuthorizationFailed"},
		"provider":        {waitfortest.Lags{Provider: 6 * time.Minute}, "identity: context deadline exceeded"}, // azcore polls for 5 minutes
		"resource":        {waitfortest.Lags{Resource: lag}, "resource group: 404 ResourceGroupNotFound"},
		"role definition": {waitfortest.Lags{RoleDefinition: lag}, "custom role: 404 RoleDefinitionDoesNotExist"},
		"principal":       {waitfortest.Lags{Principal: lag}, "role assignments: 400 PrincipalNotFound"},
		"assignment read": {waitfortest.Lags{AssignmentRead: lag}, "role assignments: 404 RoleAssignmentNotFound"},
		"assignment":      {waitfortest.Lags{Assignment: lag}, "secret: 403 Forbidden"},
		"vault name":      {waitfortest.Lags{VaultDNS: time.Minute}, "no such host"},
		"secret":          {waitfortest.Lags{VaultItem: lag}, "secret: 404 SecretNotFound"},
		"deletion":        {waitfortest.Lags{Change: lag}, "lock: " + errStillThere.Error()},
		"purge":           {waitfortest.Lags{VaultPurge: lag}, "vault: 409 VaultAlreadyExists"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				options := waitfortest.Options{Lags: c.lags}
				err := cycle(t.Context(), silent, stock(simulate(options)))
				require.Error(t, err)
				assert.Contains(t, console.Explain(err), c.failure)
				assert.NoError(t, cycle(t.Context(), silent, withPolicy(t, simulate(options))))
			})
		})
	}
}

func TestADeletedLockStopsStockClientsButNotThePolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lag = 2 * time.Minute
		options := waitfortest.Options{Lags: waitfortest.Lags{Lock: lag}}
		tearDownLater := func(v *vendor) error {
			require.NoError(t, v.vend(t.Context(), firstSecret))
			time.Sleep(lag) // until the lock is enforced
			return v.tearDown(t.Context())
		}
		assert.ErrorContains(t, tearDownLater(stock(simulate(options))), "ScopeLocked")
		assert.NoError(t, tearDownLater(withPolicy(t, simulate(options))))
	})
}

func TestWithNoLagThePolicyAddsNoWaitAndNoRequest(t *testing.T) {
	// Each bubble's clock starts at the same instant, so equal requests were also sent at equal times.
	record := func(newVendor func(*testing.T, *waitfortest.Azure) *vendor) (sent []waitfortest.Request, took time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			azure, began := simulate(waitfortest.Options{}), time.Now()
			require.NoError(t, cycle(t.Context(), silent, newVendor(t, azure)))
			sent, took = azure.Requests(), time.Since(began)
		})
		return sent, took
	}
	stockSent, stockTook := record(func(_ *testing.T, azure *waitfortest.Azure) *vendor { return stock(azure) })
	policySent, policyTook := record(withPolicy)
	assert.Equal(t, stockSent, policySent)
	assert.Equal(t, stockTook, policyTook)
}

func TestTheNamesCanMoveToANewSubscription(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := withPolicy(t, simulate(realistic(0)))
		require.NoError(t, v.vend(t.Context(), firstSecret))
		require.NoError(t, v.tearDown(t.Context()))
		old := v.subscriptionID
		v.subscriptionID = ""
		require.NoError(t, v.vend(t.Context(), secondSecret))
		assert.NotEqual(t, old, v.subscriptionID)
	})
}

func TestTheProgramTellsTheWholeStory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		began := time.Now()
		require.NoError(t, tell(t.Context(), console.New(&out, 0)))
		assert.Less(t, time.Since(began), 45*time.Second)

		parts := strings.Split(out.String(), "\n\n")
		require.Len(t, parts, 4)
		assert.Regexp(t, `^Simulated Azure`, parts[0])
		assert.Regexp(t, `FAILED subscription: 403 AuthorizationFailed`, parts[1])
		assert.Regexp(t, `(?s)Make each.*waiting.*ok +inventory.*Delete each.*ok +subscription alias.*again.*ok +inventory`, parts[2])
		assert.Regexp(t, `^Finished`, parts[3])
		assert.NotContains(t, out.String(), firstSecret)
		assert.NotContains(t, out.String(), secondSecret)
	})
}

func TestTheSourceHasNoSleep(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	require.Contains(t, files, "vending.go")
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.NotRegexp(t, `time\.(Sleep|After|Tick|NewTimer|NewTicker)`, string(source), file)
	}
}
