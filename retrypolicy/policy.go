// Package retrypolicy is an azcore pipeline policy that waits out Azure's lag and stops at a real denial.
//
// Make one [Policy] and put it in the PerCallPolicies of every client. It adds no request to a call that
// succeeds. After a refusal it weighs the evidence, and then repeats the request or returns a *waitfor.Error.
package retrypolicy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/wait"
	"github.com/azsettle/azsettle/waitfor"
)

// Options configures a Policy. Nil means the defaults.
type Options struct {
	// ClientOptions is for reading evidence. Give it the same cloud and transport as the clients.
	ClientOptions azcore.ClientOptions
	// Limits bounds each wait.
	Limits waitfor.Limits
	// OnEvent is told how each wait stands, on the waiting call's goroutine and with its context.
	// Without it, a wait that passes 10 s logs one line a minute per cause through slog.Default.
	OnEvent func(context.Context, waitfor.Event)
	// ShouldRetry is asked about each error response that the policy would not wait on. If it
	// returns true the request is sent again, under the verdict Unknown.
	ShouldRetry func(*azcore.ResponseError) bool
}

// Policy holds back refused requests. It is safe for concurrent use. Share one among clients: it learns
// from the writes of each, and lets calls that wait for the same thing take turns.
type Policy struct {
	engine      *wait.Engine
	shouldRetry func(*azcore.ResponseError) bool
}

// New returns a Policy that reads evidence with cred, which should be the clients' own credential.
// It sends nothing.
func New(cred azcore.TokenCredential, o *Options) (*Policy, error) {
	if o == nil {
		o = &Options{}
	}
	engine, err := wait.New(cred, o.ClientOptions, wait.Limits(o.Limits), o.OnEvent)
	if err != nil {
		return nil, err
	}
	return &Policy{engine: engine, shouldRetry: o.ShouldRetry}, nil
}

// Disable returns a context whose requests the policy sends once and returns as they are.
func Disable(ctx context.Context) context.Context { return client.Bypass(ctx) }

// Do implements policy.Policy. When it gives up on a refusal it returns a *waitfor.Error, through which
// errors.As still reaches the *azcore.ResponseError. Any other response is returned untouched.
func (p *Policy) Do(req *policy.Request) (*http.Response, error) {
	x := exchange{Policy: p, request: req.Raw(), pipeline: req}
	if body := req.Body(); body != nil {
		// azcore's retry policy would close the body after the first try.
		x.body = newReplay(body, 0)
		defer body.Close()
	}
	gaveUp := x.run()
	if gaveUp != nil {
		return nil, gaveUp
	}
	return x.resp, x.err
}

// An exchange is one call through the policy, with the answer to its last try.
type exchange struct {
	*Policy
	request *http.Request
	body    *replay // or nil

	// One of these sends the request.
	pipeline  *policy.Request
	transport *transportCall

	resp *http.Response
	err  error
}

// run sends the request, and again for as long as the engine says. It returns an error if the wait gave up.
func (x *exchange) run() error {
	ctx, began := x.request.Context(), time.Now()
	x.send(ctx)
	if x.err == nil && x.resp.StatusCode < http.StatusBadRequest || client.Bypassed(ctx) {
		return nil
	}
	// The copy keeps x itself off the heap, and so allocations off the calls that succeed.
	held := *x
	defer func() { *x = held }()
	return held.hold(ctx, time.Since(began))
}

func (x *exchange) hold(ctx context.Context, took time.Duration) error {
	last := x.outcome()
	call := wait.Call{
		Name: "retrypolicy.Policy.Do", Callers: true, ShouldRetry: x.shouldRetry,
		ReadOnly: refusal.IsRead(x.request.Method), Once: x.body != nil && !x.body.replayable(),
		Try: func(ctx context.Context) error {
			if x.resp != nil && x.resp.Body != nil {
				x.resp.Body.Close()
			}
			x.send(ctx)
			last = x.outcome()
			return last
		},
	}
	if x.transport != nil {
		call.Name, call.Renewed, call.Expires = "retrypolicy.Policy.RoundTrip", x.transport.setToken, x.transport.expires
	}
	err := x.engine.Resume(ctx, call, took, last)
	if errors.Is(last, err) { // the last answer stands
		return nil
	}
	// A cancellation can overtake a write's success.
	if gaveUp, ok := errors.AsType[*waitfor.Error](err); ok && !call.ReadOnly && x.resp != nil && x.resp.StatusCode < http.StatusMultipleChoices {
		gaveUp.Accepted = true
	}
	return err
}

func (x *exchange) send(ctx context.Context) {
	var sent *http.Request
	if x.transport != nil {
		sent, x.resp, x.err = x.transport.send(ctx, x.request, x.body)
	} else {
		sent, x.resp, x.err = sendThroughPipeline(ctx, x.pipeline, x.body)
	}
	if x.resp == nil {
		return
	}
	if x.resp.Request == nil {
		x.resp.Request = sent
	}
	x.engine.Observe(x.resp)
}

func sendThroughPipeline(ctx context.Context, req *policy.Request, body *replay) (*http.Request, *http.Response, error) {
	if ctx != req.Raw().Context() {
		req = req.WithContext(ctx)
	}
	if body != nil {
		reader, err := body.open(ctx)
		if err == nil {
			err = req.SetBody(reader, req.Raw().Header.Get("Content-Type"))
		}
		if err != nil {
			return nil, nil, err
		}
	}
	resp, err := req.Next()
	return req.Raw(), resp, err
}

// outcome is the last answer as the engine reads it.
func (x *exchange) outcome() error {
	if x.err == nil && x.resp.StatusCode >= http.StatusBadRequest {
		return refusal.AsError(x.resp)
	}
	return x.err
}
