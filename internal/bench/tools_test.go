package bench

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/azsettle/azsettle/internal/refusal"
)

// A tool is one way to deal with a refusal. The zero value is a stock azcore client.
type tool struct {
	name  string
	ours  bool // it has the policy
	told  bool // it knows each lag in advance
	retry policy.RetryOptions
	model *schedule
	limit time.Duration // of one call, if it is set from outside

	// own replaces the request of a work, for a tool that goes about it in its own way.
	own func(context.Context, *world) error
}

func (t tool) label() string {
	if t.model != nil {
		return t.name + " (model)"
	}
	return t.name
}

var (
	informed = tool{name: "told each lag", told: true}
	azsettle = tool{name: "azsettle", ours: true}

	// These run azcore's real retry policy.
	stock = tool{name: "azcore, default"}
	tuned = tool{name: "azcore, tuned", limit: 30 * time.Minute, retry: backoff(800*time.Millisecond, 10*time.Second,
		func(r *http.Response) bool { return r.StatusCode == http.StatusForbidden })}
	azapi = tool{name: "azapi", limit: 30 * time.Minute, retry: backoff(800*time.Millisecond, time.Minute,
		func(r *http.Response) bool {
			return r.StatusCode == http.StatusForbidden || r.StatusCode == http.StatusNotFound
		})}
	zoneModule = tool{name: "landing-zone module", limit: time.Hour, retry: backoff(10*time.Second, 3*time.Minute,
		func(r *http.Response) bool {
			return refusal.HasCode(runtime.NewResponseError(r), "AuthorizationFailed")
		})}

	// These follow another project's schedule, and get it for every 403, not only for those it was written for.
	aro        = tool{name: "ARO-RP", model: &schedule{first: 30 * time.Second, longest: 30 * time.Second}, limit: 10 * time.Minute}
	defang     = tool{name: "Defang", model: &schedule{first: 2 * time.Second, longest: 30 * time.Second, tries: 8}}
	groupWait  = tool{name: "azurerm, group wait", model: &schedule{first: 200 * time.Millisecond, longest: 10 * time.Second, streak: 5}, limit: 30 * time.Minute}
	configWait = tool{name: "azurerm, App Configuration wait", model: &schedule{first: 10 * time.Second, longest: 10 * time.Second, streak: 3}, limit: 45 * time.Minute}
	vaultSleep = tool{name: "Key Vault module", model: &schedule{before: 30 * time.Second, tries: 1}}

	everyTool = []tool{azsettle, stock, tuned, azapi, zoneModule, aro, defang, groupWait, configWait, vaultSleep}
	// patient are those that outlast a long lag and a 429. The models say nothing of throttling.
	patient = []tool{azsettle, tuned, azapi, zoneModule}
)

// backoff retries what azcore does by default, and some refusals too, until the context ends.
func backoff(base, longest time.Duration, also func(*http.Response) bool) policy.RetryOptions {
	byDefault := []int{408, 429, 500, 502, 503, 504}
	return policy.RetryOptions{
		MaxRetries: math.MaxInt16, RetryDelay: base, MaxRetryDelay: longest,
		ShouldRetry: func(r *http.Response, err error) bool {
			return err != nil || slices.Contains(byDefault, r.StatusCode) || r.StatusCode >= http.StatusBadRequest && also(r)
		},
	}
}

// A schedule models a tool that is not built on azcore's retry policy.
type schedule struct {
	before         time.Duration // a blind sleep
	first, longest time.Duration // the pause doubles with each refusal
	tries          int           // zero: no bound
	streak         int           // successes in a row; the last counts as the call itself
}

func (s *schedule) run(ctx context.Context, try func(context.Context) error) error {
	time.Sleep(s.before)
	pause, passed := s.first/2, 0
	for tries := 1; ; tries++ {
		switch err := try(ctx); {
		case err == nil:
			if passed++; passed >= s.streak {
				return nil
			}
		case !worthRetrying(err), tries == s.tries:
			return err
		default:
			pause, passed = min(2*pause, s.longest), 0
		}
		if s.first == s.longest {
			pause = s.longest
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// errNotYet is the error of a read that does not show a write.
var errNotYet = errors.New("the write does not show yet")

func worthRetrying(err error) bool {
	return errors.Is(err, errNotYet) || refusal.Status(err) == http.StatusForbidden
}
