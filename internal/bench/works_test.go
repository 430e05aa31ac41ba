package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/keyvault"
	"github.com/azsettle/azsettle/mgid"
	"github.com/azsettle/azsettle/waitfor"
)

// A work is a job that several tools do on the same seeds.
type work struct {
	name   string
	tools  []tool
	config func(*rand.Rand) sim.Config // or nil
	run    func(*world, *rand.Rand)    // starts the measured calls

	seeds, quickSeeds int // for the figures, and for every test run if the work has a target
	target            target
}

// A target bounds our means. Zero fields bound nothing.
type target struct {
	extra    time.Duration
	requests float64
	ofAzapi  float64 // requests, as a share of azapi's
	slowdown float64 // extra wait, as a share of the informed client's time
}

var (
	bands = []work{
		oneCall(band{5, 15}, target{extra: time.Second, requests: 20}),
		oneCall(band{30, 120}, target{extra: 3300 * time.Millisecond, requests: 45}),
		oneCall(band{240, 360}, target{extra: 5 * time.Second, requests: 80}),
		oneCall(band{600, 900}, target{extra: 5 * time.Second, requests: 140}),
	}
	crowd = work{
		name: "200 calls behind one grant, lag 600-900 s", tools: everyTool, run: behindGrant(200, band{600, 900}),
		seeds: 40, quickSeeds: 16, target: target{extra: 2500 * time.Millisecond, ofAzapi: 0.2},
	}
	denial = work{
		name: "A real denial", tools: everyTool, run: denied(true),
		seeds: 20, quickSeeds: 5, target: target{extra: 25 * time.Second},
	}

	works = append(slices.Clone(bands), crowd, denial, landingZone,
		work{
			name: "500 writes that queue up over 100 s, lag 240-360 s, throttling on", tools: patient, run: backlog,
			config: throttling, seeds: 5, quickSeeds: 1,
		},
		work{
			name: "Waiting for access that is already in force", tools: explicitWaits, run: inForce,
			seeds: 20, quickSeeds: 2, target: target{extra: 3 * time.Second},
		},
		work{
			name: "A call that succeeds", tools: []tool{azsettle, stock}, run: behindGrant(1, band{}),
			seeds: 1, quickSeeds: 1, target: target{extra: time.Nanosecond, requests: 1},
		},
	)

	// untargeted are lags that nothing was tuned to, and the cases where evidence cannot help.
	untargeted = []work{
		among(oneCall(band{0, 5}, target{}), azsettle, tuned, defang),
		among(oneCall(band{15, 30}, target{}), azsettle, tuned, defang),
		among(oneCall(band{120, 240}, target{}), azsettle, tuned, aro),
		among(oneCall(band{360, 600}, target{}), azsettle, tuned, aro),
		among(oneCall(band{900, 2400}, target{}), azsettle, tuned, zoneModule),
		{name: "20 calls behind one grant, lag 30-120 s", tools: []tool{azsettle, tuned, azapi}, run: behindGrant(20, band{30, 120}), seeds: 100},
		{
			name: "200 calls, lag 240-360 s, throttling on, 3 replicas 30 s apart", tools: []tool{azsettle, tuned, azapi},
			run: behindGrant(200, band{240, 360}), seeds: 10,
			config: func(*rand.Rand) sim.Config {
				return sim.Config{Throttle: sim.DocumentedThrottle(), Replicas: 3, ReplicaSpread: 30 * time.Second}
			},
		},
		{name: "A real denial, assignments unreadable", tools: []tool{azsettle, stock, tuned, defang}, run: denied(false), seeds: 20},
		{
			name: "One call, lag 600-900 s, assignments unreadable", tools: []tool{azsettle, tuned, azapi}, seeds: 100,
			run: func(w *world, r *rand.Rand) { grantAndWrite(w, 1, band{600, 900}.draw(r)) },
		},
	}
)

func among(w work, tools ...tool) work {
	w.tools, w.seeds = tools, 300
	return w
}

func oneCall(lags band, t target) work {
	return work{
		name: fmt.Sprintf("One call, lag %g-%g s", lags.from, lags.to), tools: everyTool, run: behindGrant(1, lags),
		seeds: 1000, quickSeeds: 100, target: t,
	}
}

// behindGrant has a reader write as soon as somebody else has made it a contributor. The policy has not seen
// that grant, so it has to pay for reading the evidence.
func behindGrant(calls int, lags band) func(*world, *rand.Rand) {
	return func(w *world, r *rand.Rand) {
		w.hold(sim.Reader, sim.SubscriptionScope)
		grantAndWrite(w, calls, lags.draw(r))
	}
}

func grantAndWrite(w *world, calls int, lag time.Duration) {
	grant := w.Grant(sim.Grant{Role: sim.Contributor, Scope: sim.ResourceGroupScope, Lag: lag})
	for i := range calls {
		w.start(func() error {
			w.foresee(grant)
			return w.callARM(http.MethodPut, sim.ResourceGroupScope+widgets+strconv.Itoa(i), "{}")
		})
	}
}

// backlog sends writes at half the rate that Resource Manager takes, but more than it takes at once.
func backlog(w *world, r *rand.Rand) {
	w.hold(sim.Reader, sim.SubscriptionScope)
	grant := w.Grant(sim.Grant{Role: sim.Contributor, Scope: sim.ResourceGroupScope, Lag: band{240, 360}.draw(r)})
	limit := sim.DocumentedThrottle().Writes
	for i := range 500 {
		time.Sleep(200 * time.Millisecond)
		w.start(func() error {
			if w.foresee(grant); w.tool.told { // it knows the bucket too
				time.Sleep(time.Duration((float64(i+1) - limit.Size) / limit.PerSecond * float64(time.Second)))
			}
			return w.callARM(http.MethodPut, sim.ResourceGroupScope+widgets+strconv.Itoa(i), "{}")
		})
	}
}

func throttling(*rand.Rand) sim.Config { return sim.Config{Throttle: sim.DocumentedThrottle()} }

// denied has a principal write that will never be allowed to. The job is done once it is told so.
func denied(canRead bool) func(*world, *rand.Rand) {
	return func(w *world, _ *rand.Rand) {
		if canRead {
			w.hold(sim.Reader, sim.SubscriptionScope)
		}
		w.start(func() error {
			switch err := w.callARM(http.MethodPut, sim.ResourceGroupScope+widgets+"w", "{}"); {
			case w.tool.ours && canRead && !errors.Is(err, waitfor.ErrDenied):
				return fmt.Errorf("not called a denial: %w", err)
			case refusal.Status(err) != http.StatusForbidden && !errors.Is(err, context.DeadlineExceeded):
				return fmt.Errorf("not refused: %w", err)
			}
			return nil
		})
	}
}

var explicitWaits = []tool{
	{name: "azsettle, waitfor.Permission", ours: true, own: func(ctx context.Context, w *world) error {
		_, err := waitfor.Permission(ctx, w.cred, waitfor.Access{
			PrincipalID: waitfor.Caller, Scope: sim.ResourceGroupScope, Actions: []string{"Microsoft.Resources/deployments/write"},
		}, w.waitOptions())
		return err
	}},
	{name: "azsettle, waitfor.ManagementGroup", ours: true, own: func(ctx context.Context, w *world) error {
		_, err := waitfor.ManagementGroup(ctx, w.cred, mgid.MustParse(sim.RootScope), w.waitOptions())
		return err
	}},
	{name: "azsettle, keyvault.WaitForAccess", ours: true, own: func(ctx context.Context, w *world) error {
		id, url := w.AddVault(sim.Vault{Name: "vault", Age: day})
		w.hold(sim.KeyVaultSecretsUser, id)
		_, err := keyvault.WaitForAccess(ctx, w.cred, keyvault.Access{VaultURL: url, Operations: []keyvault.Operation{keyvault.ReadSecrets}}, w.waitOptions())
		return err
	}},
	groupWait, configWait, vaultSleep,
}

func inForce(w *world, _ *rand.Rand) {
	w.hold(sim.Contributor, sim.RootScope)
	w.start(func() error { return w.callARM(http.MethodGet, sim.RootScope, "") })
}
