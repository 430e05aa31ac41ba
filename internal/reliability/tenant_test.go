package reliability

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/retrypolicy"
	"github.com/azsettle/azsettle/waitfor"
)

// A tenant is a simulated Azure that a test arranges by hand, with a Policy for it.
type tenant struct {
	*testing.T
	az     *sim.Azure
	cred   azcore.TokenCredential
	client azcore.ClientOptions
	limits waitfor.Limits
	policy *retrypolicy.Policy
	began  time.Time

	listener func(context.Context, waitfor.Event) // or nil
	mu       sync.Mutex
	events   []waitfor.Event
}

func newTenant(t *testing.T, az *sim.Azure, client azcore.ClientOptions, limits waitfor.Limits) *tenant {
	w := &tenant{T: t, az: az, cred: az.Credential(sim.CallerID), client: client, limits: limits, began: time.Now()}
	w.policy = must(retrypolicy.New(w.cred, &retrypolicy.Options{ClientOptions: client, Limits: limits, OnEvent: w.onEvent}))
	return w
}

// inMemory runs a test in virtual time, with default options.
func inMemory(t *testing.T, cfg sim.Config, test func(*tenant)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		az := sim.New(cfg)
		test(newTenant(t, az, az.ClientOptions(), waitfor.Limits{}))
		assert.Zero(t, az.OpenBodies(), "open response bodies")
	})
}

func (w *tenant) onEvent(ctx context.Context, e waitfor.Event) {
	w.mu.Lock()
	w.events = append(w.events, e)
	w.mu.Unlock()
	if w.listener != nil {
		w.listener(ctx, e)
	}
}

func (w *tenant) options() *waitfor.Options {
	return &waitfor.Options{ClientOptions: w.client, Limits: w.limits, OnEvent: w.onEvent}
}

func (w *tenant) hold(role string) {
	w.az.Grant(sim.Grant{Role: role, Scope: sim.SubscriptionScope, Age: day})
}

func (w *tenant) url(widget string) string {
	return w.az.ARMURL() + sim.ResourceGroupScope + widgets + widget + "?api-version=1"
}

func (w *tenant) sendAs(ctx context.Context, cred azcore.TokenCredential, method, url string) error {
	o := &arm.ClientOptions{ClientOptions: w.client}
	o.PerCallPolicies = []policy.Policy{w.policy}
	return send(ctx, pipelineOf(cred, o), method, url)
}

func (w *tenant) put(ctx context.Context, widget string) error {
	return w.sendAs(ctx, w.cred, http.MethodPut, w.url(widget))
}

func access(actions ...string) waitfor.Access {
	return waitfor.Access{PrincipalID: waitfor.Caller, Scope: sim.ResourceGroupScope, Actions: actions}
}

// answer replaces the answers to the requests whose URL holds part. If reply gives neither a response nor
// an error, Azure's own stands.
func (w *tenant) answer(part string, reply func(*http.Request) (*http.Response, error)) {
	w.az.Intercept(func(req *http.Request, serve func() *http.Response) (*http.Response, error) {
		if strings.Contains(req.URL.String(), part) {
			if resp, err := reply(req); resp != nil || err != nil {
				return resp, err
			}
		}
		return serve(), nil
	})
}

func (w *tenant) sent(part string) (found []sim.Request) {
	for _, r := range w.az.Requests() {
		if strings.Contains(r.URL, part) {
			found = append(found, r)
		}
	}
	return found
}

func (w *tenant) elapsed() time.Duration { return time.Since(w.began) }

func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}
