package wait

import (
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

// Confirm follows a probe that has passed with a burst of the same, because replicas disagree. It
// returns the first refusal. The probes overlap, so that a slow connection does not stretch the burst.
func Confirm(ctx context.Context, probe Probe) error {
	if settingsOf(ctx).noWait {
		return nil
	}
	burst, cancel := context.WithTimeout(client.NoRetries(ctx), burstTimeout)
	defer cancel()
	var (
		probes         sync.WaitGroup
		passed         atomic.Int32
		refused, fault atomic.Pointer[error]
	)
	for range burstProbes {
		if sleep(burst, time.Now().Add(burstSpacing), nil); burst.Err() != nil {
			break
		}
		probes.Go(func() {
			switch err := probe(burst); {
			case err == nil:
				passed.Add(1)
			case refusal.FromError(err) == nil && refusal.Transient(err) && refusal.Status(err) != http.StatusTooManyRequests && refusal.RetryAfter(err) == 0:
				fault.CompareAndSwap(nil, &err)
			default:
				refused.CompareAndSwap(nil, &err)
				cancel()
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
		return &refusal.Refusal{Kind: refusal.Unavailable, Err: client.Value(fault.Load())}
	}
	return nil
}
