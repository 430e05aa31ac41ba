package turns_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/turns"
)

// throttledLine has let ten requests through in a second, and then sat out a Retry-After.
func throttledLine() *turns.Line {
	line := turns.NewLine()
	for range 10 {
		line.Passed()
	}
	line.Throttled(30 * time.Second)
	time.Sleep(30 * time.Second)
	return line
}

func timeToPass(t *testing.T, line *turns.Line, requests int) time.Duration {
	began := time.Now()
	for range requests {
		require.NoError(t, line.Wait(t.Context(), false))
	}
	return time.Since(began)
}

func TestLineKeepsBelowTheRateThatDrewA429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Zero(t, timeToPass(t, turns.NewLine(), 1000))
		line := throttledLine()
		assert.InDelta(t, 10, timeToPass(t, line, 91).Seconds(), 0.1)
		time.Sleep(5 * time.Minute)
		assert.Zero(t, timeToPass(t, line, 1000))
	})
}

func TestUrgentRequestPassesTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		line, began := throttledLine(), time.Now()
		var crowd sync.WaitGroup
		for range 100 {
			crowd.Go(func() { assert.NoError(t, line.Wait(t.Context(), false)) })
		}
		synctest.Wait()
		require.NoError(t, line.Wait(t.Context(), true))
		assert.Less(t, time.Since(began), 300*time.Millisecond)
		crowd.Wait()
	})
}

func TestLocksGiveEachThingItsOwnPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks turns.Locks
		release := locks.TryAcquire("a", 1)
		require.NotNil(t, release)
		assert.Nil(t, locks.TryAcquire("a", 1))
		assert.NotNil(t, locks.TryAcquire("b", 1))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.Nil(t, locks.Acquire(ctx, "a", 1))

		time.AfterFunc(time.Second, release)
		assert.NotNil(t, locks.Acquire(t.Context(), "a", 1))
		release()
		assert.Nil(t, locks.TryAcquire("a", 1), "a second release gives nothing back")
	})
}
