package wait

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/refusal"
)

// If one replica in three lags, twenty probes all miss it once in three thousand bursts.
const (
	burstProbes  = 20
	burstSpacing = 90 * time.Millisecond
	burstQuorum  = 15 // the rest may be lost to faults
	burstTimeout = 10 * time.Second
)

// passesKey holds a wait's count of the probes that have passed since it was last refused.
type passesKey struct{}

// Confirm follows a probe that has passed with a burst of the same, because replicas disagree. It
// returns the first refusal. The probes overlap, so that a slow connection does not stretch the burst.
//
// A burst that is throttled or loses too many probes goes on in the next try. If it began anew, a
// tight throttle would never let it finish.
func Confirm(ctx context.Context, probe Probe) error {
	if settingsOf(ctx).noWait {
		return nil
	}
	passed, ok := ctx.Value(passesKey{}).(*atomic.Int32)
	if !ok {
		passed = new(atomic.Int32)
	}
	burst, cancel := context.WithTimeout(client.NoRetries(ctx), burstTimeout)
	defer cancel()
	var (
		probes                    sync.WaitGroup
		refused, throttled, fault atomic.Pointer[error]
	)
	for range burstProbes - passed.Load() {
		if sleep(burst, time.Now().Add(burstSpacing), nil); burst.Err() != nil || throttled.Load() != nil {
			break
		}
		probes.Go(func() {
			switch err := probe(burst); {
			case err == nil:
				passed.Add(1)
			case refusal.FromError(err) != nil || !refusal.Transient(err):
				refused.CompareAndSwap(nil, &err)
				cancel()
			case refusal.Status(err) == http.StatusTooManyRequests || refusal.RetryAfter(err) > 0:
				throttled.CompareAndSwap(nil, &err)
			case burst.Err() == nil:
				fault.CompareAndSwap(nil, &err)
			}
		})
	}
	probes.Wait()
	switch {
	case refused.Load() != nil:
		return *refused.Load()
	case ctx.Err() != nil:
		return ctx.Err()
	case passed.Load() < burstQuorum:
		return &refusal.Refusal{Kind: refusal.Unavailable, Err: client.Value(cmp.Or(throttled.Load(), fault.Load()))}
	}
	return nil
}
