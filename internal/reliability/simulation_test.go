package reliability

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

const quickRuns = 1000

var (
	runs = flag.Uint64("runs", quickRuns, "how many seeds to simulate")
	from = flag.Uint64("from", 1, "the first seed")
	only = flag.Uint64("seed", 0, "simulate this seed alone, and print its history")
)

func TestSimulation(t *testing.T) {
	if *only != 0 {
		for _, r := range simulate(t, *only) {
			t.Log(r.history())
			assert.Empty(t, r.broken)
		}
		return
	}
	var (
		next, failures, requests atomic.Uint64
		workers                  sync.WaitGroup
		mu                       sync.Mutex
		outcomes, jobs           = map[string]int{}, map[string]int{}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1); n <= *runs && failures.Load() < 20; n = next.Add(1) {
				for _, r := range simulate(t, *from+n-1) {
					if r.broken != nil {
						failures.Add(1)
						t.Errorf("-seed %d (%s): %s", r.seed, r.job.name, strings.Join(r.broken, "; "))
					}
					requests.Add(uint64(len(r.exchanges)))
					mu.Lock()
					jobs[r.job.name]++
					for _, c := range r.calls {
						outcomes[c.outcome()]++
					}
					mu.Unlock()
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds, %d requests, calls by outcome: %v", *runs, requests.Load(), outcomes)
	if *runs >= quickRuns && !t.Failed() {
		// A checker that never sees a denial proves nothing about denials.
		assert.Len(t, jobs, len(allJobs)+len(allStories))
		assert.Subset(t, slices.Collect(maps.Keys(outcomes)), []string{"success", "denied", "timeout", "not yet", "cancelled", "not found", "fault"})
	}
}

// simulate makes a seed's two runs: a wait for access, and a story.
func simulate(t *testing.T, seed uint64) []*run {
	both := []*run{{seed: seed}, {seed: seed, tells: true}}
	for _, r := range both {
		r.simulate(t)
	}
	return both
}

func (r *run) simulate(t *testing.T) {
	defer func() {
		// synctest panics if a goroutine outlives its test.
		if p := recover(); p != nil {
			r.broken = append(r.broken, fmt.Sprint(noLeak, ": ", p))
		}
	}()
	synctest.Test(t, func(*testing.T) {
		r.draw()
		r.play()
		r.check()
	})
}
