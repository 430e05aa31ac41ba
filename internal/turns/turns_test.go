package turns_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/azsettle/azsettle/internal/turns"
)

var writes = turns.Cause{Bucket: turns.Bucket{Limit: turns.Writes}, Name: "cause"}

func join(s *turns.Scheduler, n int) (members []*turns.Member) {
	for range n {
		members = append(members, s.Join(writes, time.Now(), time.Now()))
	}
	return members
}

func TestTurnsGoRoundAndFavourTheNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		served := make(chan int)
		var calls sync.WaitGroup
		for i, m := range join(turns.New(), 10) {
			calls.Go(func() {
				for m.Wait(ctx, time.Now().Add(time.Hour), false) {
					served <- i
					m.Refused()
				}
			})
		}
		var order []int
		for range 8 {
			order = append(order, <-served)
		}
		cancel()
		calls.Wait()
		assert.Equal(t, []int{0, 9, 1, 8, 2, 9, 3, 7}, order)
	})
}

func TestSuccessReleasesABacklogWithinTheBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, members := time.Now(), join(turns.New(), 1000)
		var calls sync.WaitGroup
		for _, m := range members {
			calls.Go(func() {
				defer m.Leave()
				assert.True(t, m.Wait(t.Context(), began.Add(2*time.Second), false), "a moving backlog outlasts the time given")
				m.Passed()
			})
		}
		calls.Wait()
		assert.InDelta(t, 1+(1000-190)/9.5, time.Since(began).Seconds(), 1)
	})
}

func TestCancelledRequestsLeaveNothingReserved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := turns.New()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var calls sync.WaitGroup
		for range 2000 {
			calls.Go(func() { _ = s.Admit(ctx, writes) })
		}
		calls.Wait()
		began := time.Now()
		assert.NoError(t, s.Admit(t.Context(), writes))
		assert.Less(t, time.Since(began), 200*time.Millisecond)
	})
}

func TestPauseHoldsEvenAnUrgentTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := turns.New(), time.Now()
		s.Pause(writes, time.Minute)
		s.Pause(writes, time.Second)
		assert.True(t, join(s, 1)[0].Wait(t.Context(), began.Add(time.Hour), true))
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestSlotsSpreadACrowdOverLessThanAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := turns.New()
		var slots []time.Duration
		for range 1000 {
			slots = append(slots, time.Until(s.Slot(writes.Bucket.Who, time.Hour)))
		}
		assert.Equal(t, []time.Duration{0, 275 * time.Millisecond}, slots[:2])
		assert.Equal(t, 55*time.Second, slices.Max(slots))
	})
}
