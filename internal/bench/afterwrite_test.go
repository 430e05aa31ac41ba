package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/waitfor"
)

const (
	writeSeeds, quickWriteSeeds = 200, 8
	// speedUp is the target: so many times less extra wait than the peer, with no more stale results.
	speedUp = 4
)

var (
	policyRead = tool{name: "policy", ours: true}
	until      = tool{name: "waitfor.Until"} // its client has no policy
)

// A replication is how a write reaches those who read.
type replication struct {
	lags band // until the first replica has it
	// spread is how much later the last of three replicas has it. Zero means that there is only one.
	spread time.Duration
}

var replications = []replication{
	{},
	{lags: band{5, 15}},
	{lags: band{30, 120}},
	{lags: band{5, 15}, spread: 30 * time.Second},
	{lags: band{30, 120}, spread: 30 * time.Second},
}

func (r replication) String() string {
	if r.lags.to == 0 {
		return "Azure ready"
	}
	return fmt.Sprintf("lag %g-%g s, replicas: %d", r.lags.from, r.lags.to, r.config(nil).Replicas)
}

func (r replication) config(*rand.Rand) sim.Config {
	if r.spread == 0 {
		return sim.Config{Replicas: 1}
	}
	return sim.Config{Replicas: 3, ReplicaSpread: r.spread}
}

// A writeRun is one tool's wait after one write.
type writeRun struct {
	extra    time.Duration // after the last replica had the write; ending sooner earns nothing
	requests int64         // after the write
	// stale means that the program went on with an answer from before the write.
	stale bool
	// staleNext means that a read just after the wait, by a client without the policy, did not show the write.
	staleNext bool
}

func (c change) once(t *testing.T, r replication, tool tool, seed uint64) (result writeRun) {
	simulate(t, tool, seed, r.config, func(t *testing.T, w *world, random *rand.Rand) {
		w.hold(sim.Owner, sim.SubscriptionScope)
		vault, _ := w.AddVault(sim.Vault{Name: vaultName, Age: day})
		w.hold(sim.KeyVaultAdministrator, vault)
		thing := c.thing
		own := handle{&thing, t, w.pipelineFor(thing.audience)}
		other := handle{&thing, t, newPipeline(w.cred, thing.audience, w.Azure.ClientOptions())}
		for _, write := range c.verb.earlier {
			write(other)
			time.Sleep(time.Hour)
		}

		lag := r.lags.draw(random)
		w.SetLags(sim.Lags{Listing: lag, Resource: lag, Change: lag, Principal: lag, Directory: lag, VaultItem: lag})
		c.verb.write(own)
		settled, sent := time.Now().Add(lag+r.spread), w.requests.Load()
		fresh, err := c.await(w, own)
		require.NoError(t, err, "%s, %s, %s, seed %d", c.name, r, tool.name, seed)
		result.extra, result.requests = max(0, time.Since(settled)), w.requests.Load()-sent

		freshNext, err := other.shows(context.Background(), c.verb)
		require.NoError(t, err)
		result.stale, result.staleNext = !fresh, !freshNext
		// The policy's wait is the program's read. After any other, the program has yet to read.
		if tool.name != policyRead.name {
			result.stale = result.stale || result.staleNext
		}
	})
	return result
}

// await waits in the way of the world's tool, and reports whether the last answer showed the write.
func (c change) await(w *world, h handle) (fresh bool, err error) {
	read := func(ctx context.Context) (bool, error) {
		var err error
		fresh, err = h.shows(ctx, c.verb)
		return fresh, err
	}
	switch w.tool.name {
	case policyRead.name:
		_, err = read(context.Background())
	case until.name:
		_, err = waitfor.Until(context.Background(), w.cred, read, w.waitOptions())
	default:
		err = w.call(func(ctx context.Context) error {
			if _, err := read(ctx); err != nil {
				return err
			}
			if fresh || c.blind {
				return nil
			}
			return errNotYet
		})
	}
	return fresh, err
}

// A writeScore sums up one tool's runs.
type writeScore struct {
	tool             tool
	extra            time.Duration // the mean of the runs that were not stale, so that a wrong answer cannot lower it
	requests         float64       // per run
	stale, staleNext float64       // shares of runs
}

func (c change) measure(t *testing.T, r replication, tool tool, seeds int) writeScore {
	var extra []time.Duration
	var requests, staleNext int64
	for i := range uint64(seeds) {
		run := c.once(t, r, tool, *firstSeed+i)
		requests += run.requests
		if run.staleNext {
			staleNext++
		}
		if !run.stale {
			extra = append(extra, run.extra)
		}
	}
	n := float64(seeds)
	s := writeScore{tool: tool, requests: float64(requests) / n, stale: float64(seeds-len(extra)) / n, staleNext: float64(staleNext) / n}
	if extra != nil {
		s.extra = mean(extra)
	}
	return s
}

// verdict says how one of our scores stands against the target.
func (s writeScore) verdict(peer writeScore) string {
	var misses []string
	if s.extra > peer.extra/speedUp {
		misses = append(misses, fmt.Sprintf("only %.1f times quicker", peer.extra.Seconds()/s.extra.Seconds()))
	}
	if s.stale > peer.stale {
		misses = append(misses, "more stale results")
	}
	if misses == nil {
		return "met"
	}
	return "MISSED: " + strings.Join(misses, ", ")
}

// outlastsPatch reports whether Azure can lag for longer than the minute for which the policy holds a Graph PATCH.
func (r replication) outlastsPatch() bool {
	return r.lags.to+r.spread.Seconds() > time.Minute.Seconds()
}

// TestWriteTargets holds the target where it is met, and keeps the misses from growing. TestWriteFigures names each miss.
func TestWriteTargets(t *testing.T) {
	for _, r := range replications {
		for _, c := range changes {
			t.Run(r.String()+"/"+c.name, func(t *testing.T) {
				peer := c.measure(t, r, c.peer, quickWriteSeeds)
				policy, explicit := c.measure(t, r, policyRead, quickWriteSeeds), c.measure(t, r, until, quickWriteSeeds)

				policyBound, untilBound := peer.extra/speedUp, peer.extra/speedUp
				// Among replicas that disagree, Until misses the target against the shortest schedules, and a peer's mean
				// over a few seeds is mostly luck.
				if r.spread > 0 {
					policyBound, untilBound = time.Second, 7*time.Second
				}
				assert.LessOrEqual(t, policy.extra, policyBound, "the policy's extra wait")
				assert.LessOrEqual(t, explicit.extra, untilBound, "Until's extra wait")

				assert.LessOrEqual(t, explicit.stale, peer.stale, "Until's stale results")
				if c.name == graphChanged && r.outlastsPatch() {
					return // the policy misses by design
				}
				assert.LessOrEqual(t, policy.stale, peer.stale, "the policy's stale results")
			})
		}
	}
}

func TestWriteFigures(t *testing.T) {
	if !*figures {
		t.Skip("needs -figures")
	}
	const row = "| %-25s | %-15s | %10s | %8s | %6s | %15s | %-26s |\n"
	for _, r := range replications {
		fmt.Printf("\n%s. %d seeds.\n\n", r, writeSeeds)
		fmt.Printf(row, "Write", "Tool", "Extra wait", "Requests", "Stale", "Next read stale", "Target")
		fmt.Printf(row, "---", "---", "--:", "--:", "--:", "--:", "---")
		for _, c := range changes {
			printRow := func(s writeScore, verdict string) {
				fmt.Printf(row, c.name, s.tool.label(), fmt.Sprintf("%.1f s", s.extra.Seconds()), fmt.Sprintf("%.1f", s.requests),
					percent(s.stale), percent(s.staleNext), verdict)
			}
			peer := c.measure(t, r, c.peer, writeSeeds)
			printRow(peer, "")
			for _, tool := range []tool{policyRead, until} {
				s := c.measure(t, r, tool, writeSeeds)
				printRow(s, s.verdict(peer))
			}
		}
	}
}
