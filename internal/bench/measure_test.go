package bench

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/sim"
)

var firstSeed = flag.Uint64("seed", 1, "the first seed")

// A run is one tool's go at a work with one seed.
type run struct {
	took                []time.Duration // of each call, shortest first
	requests, throttled int64
	err                 error
}

// simulate runs f in virtual time, in a new world. config may be nil.
func simulate(t *testing.T, tool tool, seed uint64, config func(*rand.Rand) sim.Config, f func(*testing.T, *world, *rand.Rand)) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(seed, 0))
		// Our jitter comes from the clock, and every bubble's clock starts at the same time.
		time.Sleep(time.Duration(random.Int64N(int64(day))))
		var cfg sim.Config
		if config != nil {
			cfg = config(random)
		}
		cfg.Seed, cfg.Latency = seed, latency
		f(t, newWorld(t, tool, cfg), random)
	})
}

func (k work) once(t *testing.T, tool tool, seed uint64) (r run) {
	simulate(t, tool, seed, k.config, func(_ *testing.T, w *world, random *rand.Rand) {
		began := time.Now()
		k.run(w, random)
		w.calls.Wait()
		r.requests, r.throttled = w.requests.Load(), w.throttled.Load()
		for _, call := range w.ended {
			r.took, r.err = append(r.took, call.at.Sub(began)), cmp.Or(r.err, call.err)
		}
	})
	return r
}

// A score sums up one tool's runs. Waits are those of the runs that did not fail.
type score struct {
	tool                tool
	mean, p95           time.Duration // of the extra wait
	ideal               time.Duration // the informed client's mean time
	requests, throttled float64       // per run
	failed              float64       // share of runs
	err                 error         // of one that failed
}

// measure runs the tools on the same seeds. Extra wait is how much later than the informed client a call ends.
func (k work) measure(t *testing.T, seeds int, tools ...tool) []score {
	ideal := make([]run, seeds)
	for i := range ideal {
		ideal[i] = k.once(t, informed, *firstSeed+uint64(i))
		require.NoError(t, ideal[i].err, "the informed client, seed %d", *firstSeed+uint64(i))
	}
	scores := make([]score, len(tools))
	for n, tool := range tools {
		s := score{tool: tool}
		var extra []time.Duration
		for i, best := range ideal {
			r := k.once(t, tool, *firstSeed+uint64(i))
			s.requests, s.throttled = s.requests+float64(r.requests), s.throttled+float64(r.throttled)
			s.ideal += mean(best.took) / time.Duration(seeds)
			if r.err != nil {
				s.failed, s.err = s.failed+1, r.err
				continue
			}
			for call, took := range r.took {
				extra = append(extra, took-best.took[call])
			}
		}
		s.requests, s.throttled, s.failed = s.requests/float64(seeds), s.throttled/float64(seeds), s.failed/float64(seeds)
		if slices.Sort(extra); extra != nil {
			s.mean, s.p95 = mean(extra), extra[(len(extra)*95+99)/100-1]
		}
		scores[n] = s
	}
	return scores
}

func mean(times []time.Duration) time.Duration {
	var sum time.Duration
	for _, t := range times {
		sum += t
	}
	return sum / time.Duration(len(times))
}
