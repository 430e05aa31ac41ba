package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/retrypolicy"
)

const (
	endpoint   = "https://management.azure.com"
	apiVersion = "?api-version=2022-04-01"
)

// resource is a body of 1 KB.
var resource = `{"location":"westeurope","properties":{"note":"` + strings.Repeat("x", 974) + `"}}`

// instant accepts every request at once, so that nothing hides the policy's own cost.
type instant struct{ polled bool }

func (i instant) Do(req *http.Request) (*http.Response, error) { return i.RoundTrip(req) }

func (i instant) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(resource)), Request: req}
	if i.polled {
		resp.StatusCode = http.StatusCreated
		resp.Header.Set("Location", endpoint+"/operations"+req.URL.Path)
	}
	if req.Body == nil {
		return resp, nil
	}
	defer req.Body.Close()
	_, err := io.Copy(io.Discard, req.Body)
	return resp, err
}

// fullSize pads the simulator's tokens to about the length of real ones.
type fullSize struct{ azcore.TokenCredential }

func (f fullSize) GetToken(ctx context.Context, o policy.TokenRequestOptions) (azcore.AccessToken, error) {
	t, err := f.TokenCredential.GetToken(ctx, o)
	t.Token += strings.Repeat("A", 1500-len(t.Token))
	return t, err
}

// A sender makes one request that succeeds.
type sender func(method, url, body string) error

// senders returns an azcore pipeline and an http.Client, both with the policy or both without.
func senders(tb testing.TB, transport instant, ours bool) (pipeline, client sender) {
	ctx, cred := context.Background(), fullSize{sim.New(sim.Config{}).Credential(sim.CallerID)}
	options := &arm.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: transport}}
	plain := &http.Client{Transport: transport}
	if ours {
		p, err := retrypolicy.New(cred, &retrypolicy.Options{ClientOptions: options.ClientOptions})
		require.NoError(tb, err)
		options.PerCallPolicies, plain.Transport = []policy.Policy{p}, p.RoundTripper(transport)
	}
	official, err := arm.NewClient("bench", "v1.0.0", cred, options)
	require.NoError(tb, err)
	token, err := cred.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{endpoint + "/.default"}})
	require.NoError(tb, err)

	pipeline = func(method, url, body string) error {
		_, err := send(ctx, official.Pipeline(), method, url, body)
		return err
	}
	return pipeline, func(method, url, body string) error {
		req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+token.Token)
		resp, err := plain.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
		return err
	}
}

// A success is one sort of call that is not refused.
type success struct {
	name, method, path, body string
	roundTripper             bool
}

var successes = []success{
	{name: "GET", method: http.MethodGet, path: widgets},
	{name: "PUT", method: http.MethodPut, path: widgets, body: resource},
	{name: "POST", method: http.MethodPost, path: widgets, body: resource},
	{name: "RoleAssignment", method: http.MethodPut, path: "/providers/Microsoft.Authorization/roleAssignments/", body: assignment(sim.CallerID)},
	{name: "RoundTripperGET", method: http.MethodGet, path: widgets, roundTripper: true},
	{name: "RoundTripperPUT", method: http.MethodPut, path: widgets, body: resource, roundTripper: true},
}

// repeater returns a function that makes the call, each time on another resource.
func (s success) repeater(tb testing.TB, ours bool) func() {
	send, client := senders(tb, instant{}, ours)
	if s.roundTripper {
		send = client
	}
	urls := make([]string, 30_000) // more than a Policy remembers
	for i := range urls {
		urls[i] = endpoint + sim.ResourceGroupScope + s.path + guid(i) + apiVersion
	}
	var n int
	return func() {
		if n++; send(s.method, urls[n%len(urls)], s.body) != nil {
			tb.Fatal("the call failed")
		}
	}
}

func guid(i int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", i) }

func BenchmarkSuccess(b *testing.B) {
	for _, s := range successes {
		for _, with := range []string{"stock", "policy"} {
			b.Run(s.name+"/with="+with, func(b *testing.B) {
				call := s.repeater(b, with == "policy")
				b.ReportAllocs()
				for b.Loop() {
					call()
				}
			})
		}
	}
}

func TestAllocationsOfAGETThatSucceeds(t *testing.T) {
	for _, s := range successes {
		if s.method == http.MethodGet {
			added := testing.AllocsPerRun(500, s.repeater(t, true)) - testing.AllocsPerRun(500, s.repeater(t, false))
			assert.LessOrEqual(t, added, 4.0, s.name)
		}
	}
}

// heldAfter sends every sort of write that a Policy remembers, and returns the most bytes that it held on the way.
func heldAfter(tb testing.TB, writes int) (most int64) {
	sorts := []struct{ path, body string }{
		{sim.ResourceGroupScope + widgets, "{}"},
		{sim.ResourceGroupScope + "/providers/Microsoft.Authorization/roleAssignments/", assignment(sim.CallerID)},
		{sim.SubscriptionScope + "/providers/Microsoft.Authorization/roleDefinitions/", `{"properties":{"permissions":[{"actions":["*/read"]}]}}`},
		{sim.GroupScope(""), "{}"},
	}
	before := liveBytes()
	send, _ := senders(tb, instant{polled: true}, true)
	for i := range writes {
		sort := sorts[i%len(sorts)]
		require.NoError(tb, send(http.MethodPut, endpoint+sort.path+guid(i)+apiVersion, sort.body))
		if (i+1)%(writes/25) == 0 {
			most = max(most, liveBytes()-before)
		}
	}
	runtime.KeepAlive(send)
	return most
}

func liveBytes() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// These writes fill every store. One without a bound might pass 10 MB only later, so the bound here is tighter.
func TestMemoryAfterManyWrites(t *testing.T) {
	assert.Less(t, heldAfter(t, 100_000), int64(8e6))
}

func BenchmarkMillionWrites(b *testing.B) {
	for b.Loop() {
		held := heldAfter(b, 1_000_000)
		b.ReportMetric(float64(held)/1e6, "MB-held")
		assert.Less(b, held, int64(10e6))
	}
}
