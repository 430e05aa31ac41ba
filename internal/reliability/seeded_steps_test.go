package reliability

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/waitfor"
)

// A step is one request of a story, and one call of the library.
type step struct {
	method, url, body string
	claims            []claim // that hold once Azure has accepted it
	gone              bool    // it reads what the story has deleted
	until             string  // what waitfor.Until waits to find in the answer, if it is used
}

// ways are how a story's steps pass through the library. Each returns the body that the program gets.
var ways = map[string]func(*run, context.Context, step) (string, error){
	"Do": (*run).stepThroughDo, "RoundTripper": (*run).stepThroughTransport, "Retry": (*run).stepThroughRetry,
}

// storyJobs has each story in each way.
func storyJobs() (jobs []job) {
	for _, way := range slices.Sorted(maps.Keys(ways)) {
		for _, name := range slices.Sorted(maps.Keys(stories)) {
			jobs = append(jobs, job{
				name: way + ": " + name, action: readWidget, callers: true, story: stories[name],
				do: func(ctx context.Context, r *run) (seen bool, err error) {
					c := callOf(ctx)
					if c.step.until != "" {
						return r.stepThroughUntil(ctx, c.step)
					}
					c.got, err = ways[way](r, ctx, c.step)
					return true, err
				},
			})
		}
	}
	return jobs
}

func (r *run) drawStory(lags []time.Duration) {
	r.job = pick(r, allStories...)
	r.az.Grant(sim.Grant{Role: sim.Owner, Scope: sim.RootScope, Age: day})
	r.az.Grant(sim.Grant{Role: sim.KeyVaultAdministrator, Scope: sim.RootScope, Age: day})
	steps := r.job.story(r)
	r.began = time.Now()

	// Some lags pass the limits of the table of effects.
	bound, l := pick(r, append(lags, 8*minute)...), &r.config.Lags
	for _, lag := range []*time.Duration{
		&l.Listing, &l.Definition, &l.Resource, &l.Change, &l.Directory, &l.Lock, &l.Policy, &l.Provider, &l.Network, &l.VaultItem,
	} {
		*lag = r.upTo(bound)
		r.longestLag = max(r.longestLag, *lag)
	}
	r.az.SetLags(*l)
	r.drawFaults()
	r.az.Intercept(r.carryStep)

	noWait := r.chance(0.1)
	for _, s := range steps {
		// No two requests of a program are served within one millisecond.
		c := &call{step: s, delay: time.Millisecond + r.upTo(0, second, 20*second, 90*second), noWait: noWait}
		if r.chance(0.04) {
			c.cancelAt = r.upTo(second, 30*second, 2*minute)
		} else if r.chance(0.04) {
			c.deadline = r.upTo(second, 30*second, 2*minute)
		}
		r.planned = append(r.planned, c)
	}
}

// longAgo sends a write past the library, lets it settle, and returns the answer.
func (r *run) longAgo(s step) string {
	body := must(s.send(context.Background(), r.az.Credential(sim.CallerID), r.az.ClientOptions()))
	time.Sleep(2 * time.Hour)
	return body
}

// playStory makes the calls one after another, and goes on after a failure as a careless program would.
func (r *run) playStory() {
	for _, planned := range r.planned {
		next := *planned
		for {
			c := next
			c.id = len(r.calls)
			r.calls = append(r.calls, &c)
			r.playCall(&c)
			if !errors.Is(c.err, waitfor.ErrNotYet) {
				break
			}
			if next.firstRefused.IsZero() {
				next.firstRefused = c.ended
			}
			if c.ended.Sub(next.firstRefused) > 6*time.Hour {
				r.fail(inTime, "the reconciler never ends")
				return
			}
			notYet, _ := errors.AsType[*waitfor.Error](c.err)
			next.delay = notYet.RetryAfter
		}
	}
}

// carryStep keeps the bodies of the answers to a story's requests.
func (r *run) carryStep(req *http.Request, serve func() *http.Response) (*http.Response, error) {
	if client.Bypassed(req.Context()) {
		return r.carry(req, serve)
	}
	var body []byte
	index := len(r.exchanges) // nothing else is in flight while one of a story's requests is
	resp, err := r.carry(req, func() *http.Response {
		resp := serve()
		body = must(io.ReadAll(resp.Body))
		resp.Body = io.NopCloser(bytes.NewReader(body))
		return resp
	})
	r.answers = append(r.answers, answer{r.exchanges[index], string(body)})
	return resp, err
}

func (s step) versioned() string {
	switch {
	case strings.HasPrefix(s.url, armHost):
		return s.url + "?api-version=" + sim.OldestVaultAPI
	case strings.HasPrefix(s.url, vaultHost):
		return s.url + "?api-version=7.6"
	}
	return s.url
}

func (s step) scopes() []string {
	switch {
	case strings.HasPrefix(s.url, armHost):
		return []string{"https://management.core.windows.net//.default"}
	case strings.HasPrefix(s.url, vaultHost):
		return []string{"https://vault.azure.net/.default"}
	}
	return []string{graphHost + "/.default"}
}

// send sends the step through an azcore pipeline.
func (s step) send(ctx context.Context, cred azcore.TokenCredential, o azcore.ClientOptions, perCall ...policy.Policy) (string, error) {
	o.PerCallPolicies = perCall
	signing := runtime.PipelineOptions{PerRetry: []policy.Policy{runtime.NewBearerTokenPolicy(cred, s.scopes(), nil)}}
	req := must(runtime.NewRequest(ctx, s.method, s.versioned()))
	if s.body != "" {
		if err := req.SetBody(streaming.NopCloser(strings.NewReader(s.body)), "application/json"); err != nil {
			return "", err
		}
	}
	resp, err := runtime.NewPipeline("test", "v1.0.0", signing, &o).Do(req)
	if err != nil {
		return "", err
	}
	return bodyOf(resp)
}

func bodyOf(resp *http.Response) (string, error) {
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		return "", runtime.NewResponseError(resp)
	}
	body, err := runtime.Payload(resp)
	return string(body), err
}

func (r *run) stepThroughDo(ctx context.Context, s step) (string, error) {
	return s.send(ctx, r.cred, r.client, r.policy, noteTries{})
}

func (r *run) stepThroughTransport(ctx context.Context, s step) (string, error) {
	token, err := r.cred.GetToken(ctx, policy.TokenRequestOptions{Scopes: s.scopes()})
	if err != nil {
		return "", err
	}
	req := must(http.NewRequestWithContext(ctx, s.method, s.versioned(), strings.NewReader(s.body)))
	req.Header.Set("Authorization", "Bearer "+token.Token)
	resp, err := r.policy.RoundTripper(noteTries{r.az}).RoundTrip(req)
	if err != nil {
		return "", err
	}
	body, err := bodyOf(resp)
	// A RoundTripper that gives up on an error returns the response, and tells its verdict only to OnEvent.
	if events := callOf(ctx).events; err != nil && events != nil {
		if gaveUp, ok := errors.AsType[*waitfor.Error](events[len(events)-1].Err); ok {
			return "", gaveUp
		}
	}
	return body, err
}

// stepThroughRetry has no Policy, so only the Tracker carries a write from one step to the next.
func (r *run) stepThroughRetry(ctx context.Context, s step) (string, error) {
	var body string
	var last error
	// An existence check makes no error of a 404.
	checksExistence := s.method == http.MethodGet && callOf(ctx).id%2 == 0
	_, err := waitfor.Retry(ctx, r.cred, func(ctx context.Context) error {
		defer tried(ctx)()
		body, last = s.send(ctx, r.cred, r.client)
		if checksExistence && waitfor.IsNotFound(last) {
			return nil
		}
		return last
	}, r.options())
	if err != nil {
		return "", err
	}
	return body, last
}

func (r *run) stepThroughUntil(ctx context.Context, s step) (bool, error) {
	return observed(waitfor.Until(ctx, r.cred, func(ctx context.Context) (held bool, err error) {
		defer tried(ctx)()
		c := callOf(ctx)
		c.got, err = s.send(ctx, r.cred, r.client)
		return strings.Contains(c.got, s.until), err
	}, r.options()))
}
