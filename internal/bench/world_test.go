package bench

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/retrypolicy"
	"github.com/azsettle/azsettle/waitfor"
)

const (
	latency = 100 * time.Millisecond
	day     = 24 * time.Hour
	widgets = "/providers/Example.Things/widgets/"

	authorization = "/providers/Microsoft.Authorization/"

	// These are the audiences of tokens too.
	endpoint      = "https://management.azure.com"
	graphEndpoint = "https://graph.microsoft.com"
	vaultAudience = "https://vault.azure.net"

	apiVersion      = "?api-version=2022-04-01"
	vaultAPIVersion = "?api-version=7.5"

	vaultName = "contoso-prod-kv"
	vaultURL  = "https://" + vaultName + ".vault.azure.net"
)

// A world is a simulated Azure and one tool's client of it.
type world struct {
	*sim.Azure
	tool     tool
	cred     azcore.TokenCredential
	options  *arm.ClientOptions
	pipeline runtime.Pipeline

	requests, throttled atomic.Int64
	calls               sync.WaitGroup
	mu                  sync.Mutex
	ended               []outcome
}

// An outcome is how one measured call ended.
type outcome struct {
	at  time.Time
	err error
}

func newWorld(tb testing.TB, t tool, cfg sim.Config) *world {
	cfg.NoLog = true
	w := &world{Azure: sim.New(cfg), tool: t}
	w.cred, w.options = w.Credential(sim.CallerID), &arm.ClientOptions{ClientOptions: w.ClientOptions()}
	w.options.Retry = t.retry
	if t.ours {
		p, err := retrypolicy.New(w.cred, &retrypolicy.Options{ClientOptions: w.ClientOptions(), OnEvent: quiet})
		require.NoError(tb, err)
		w.options.PerCallPolicies = []policy.Policy{p}
	}
	client, err := arm.NewClient("bench", "v1.0.0", w.cred, w.options)
	require.NoError(tb, err)
	w.pipeline = client.Pipeline()
	return w
}

func quiet(context.Context, waitfor.Event) {}

// ClientOptions sends every request past the counters, the library's own reads of evidence too.
func (w *world) ClientOptions() azcore.ClientOptions { return azcore.ClientOptions{Transport: w} }

func (w *world) Do(req *http.Request) (*http.Response, error) {
	w.requests.Add(1)
	resp, err := w.Azure.Do(req)
	if err == nil && resp.StatusCode == http.StatusTooManyRequests {
		w.throttled.Add(1)
	}
	return resp, err
}

func (w *world) waitOptions() *waitfor.Options {
	return &waitfor.Options{ClientOptions: w.ClientOptions(), OnEvent: quiet}
}

// pipelineFor is the tool's client of a service other than Resource Manager.
func (w *world) pipelineFor(audience string) runtime.Pipeline {
	return newPipeline(w.cred, audience, w.options.ClientOptions)
}

func newPipeline(cred azcore.TokenCredential, audience string, options azcore.ClientOptions) runtime.Pipeline {
	bearer := runtime.NewBearerTokenPolicy(cred, []string{audience + "/.default"}, nil)
	return runtime.NewPipeline("bench", "v1.0.0", runtime.PipelineOptions{PerRetry: []policy.Policy{bearer}}, &options)
}

func (w *world) hold(role, scope string) { w.Grant(sim.Grant{Role: role, Scope: scope, Age: day}) }

// foresee sleeps through the lag of a change, if the tool has been told it.
func (w *world) foresee(id string) {
	if w.tool.told {
		time.Sleep(time.Until(w.ReadyAt(id)))
	}
}

// call makes a request in the tool's way.
func (w *world) call(try func(context.Context) error) error {
	ctx := context.Background()
	if w.tool.limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.tool.limit)
		defer cancel()
	}
	switch {
	case w.tool.own != nil:
		return w.tool.own(ctx, w)
	case w.tool.model != nil:
		return w.tool.model.run(ctx, try)
	}
	return try(ctx)
}

func (w *world) callARM(method, path, body string) error {
	return w.call(func(ctx context.Context) error {
		_, err := send(ctx, w.pipeline, method, w.ARMURL()+path+"?api-version=2022-04-01", body)
		return err
	})
}

// start runs a call whose end is measured.
func (w *world) start(call func() error) {
	w.calls.Go(func() {
		err := call()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ended = append(w.ended, outcome{time.Now(), err})
	})
}

func send(ctx context.Context, p runtime.Pipeline, method, url, body string) (*http.Response, error) {
	req, err := runtime.NewRequest(ctx, method, url)
	if err == nil && body != "" {
		err = req.SetBody(streaming.NopCloser(strings.NewReader(body)), "application/json")
	}
	if err != nil {
		return nil, err
	}
	return do(p, req)
}

func do(p runtime.Pipeline, req *policy.Request) (*http.Response, error) {
	resp, err := p.Do(req)
	if err == nil && resp.StatusCode >= http.StatusBadRequest {
		return nil, runtime.NewResponseError(resp)
	}
	return resp, err
}

// A band is a range of lags, in seconds.
type band struct{ from, to float64 }

func (b band) draw(r *rand.Rand) time.Duration {
	return time.Duration((b.from + (b.to-b.from)*r.Float64()) * float64(time.Second))
}
