package waitfor

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/wait"
)

// Retry runs op again while it fails with a refusal that may pass. op must be idempotent, and make its
// requests with the context that it is given.
//
// A what-if's denial arrives inside its last poll, with status 200, and the official poller returns no
// error for that. Retry sees op's responses, so if the last one says that an operation failed, op has failed.
// If op calls policy.WithCaptureResponse, it hides them unless its client has a retrypolicy.Policy, and must
// then return runtime.NewResponseError of the last one itself.
//
// Retry never resubmits after a refused poll (ReasonPollRefused) or a deployment that may be partly
// applied. Waits do not nest: a retrypolicy.Policy within op and Retry share one limit.
func Retry(ctx context.Context, cred azcore.TokenCredential, op func(context.Context) error, o *Options) (Result, error) {
	if op == nil {
		return Result{}, errors.New("waitfor: the operation is nil")
	}
	e, err := o.engine(cred)
	if err != nil {
		return Result{}, err
	}
	var refused *http.Request
	var responses []*http.Response
	result, err := observe(ctx, e, wait.Call{Name: "waitfor.Retry", Callers: true, Resubmits: true, NewSignIn: true, Try: func(ctx context.Context) error {
		watched := &watchedContext{Context: ctx}
		err := op(wait.WithListener(watched, func(resp *http.Response) { watched.add(&resp) }))
		responses = watched.responses()
		err = outcome(err, responses)
		if r := refusal.FromError(err); r != nil {
			refused = r.Request
		}
		return err
	}})
	// The context can end after the write that was refused has gone through, while op polls it.
	if gaveUp, ok := errors.AsType[*Error](err); ok && refused != nil && ctx.Err() != nil && acceptance(responses, refused) != nil {
		gaveUp.Accepted = true
	}
	return result, err
}

// acceptance returns the response that accepted a write of the resource that req is for, or nil.
func acceptance(responses []*http.Response, req *http.Request) *http.Response {
	for _, resp := range responses {
		if resp.Request != nil && (resp.Request.Method == http.MethodPut || resp.Request.Method == http.MethodPatch) &&
			resp.StatusCode < http.StatusMultipleChoices && strings.EqualFold(resp.Request.URL.Path, req.URL.Path) {
			return resp
		}
	}
	return nil
}

// outcome is what an operation came to, given its error and the responses that it drew.
func outcome(err error, responses []*http.Response) error {
	if len(responses) == 0 || wait.Public.IsError(err) {
		return err
	}
	if last := responses[len(responses)-1]; refusal.Response(err) == nil && last.StatusCode == http.StatusOK &&
		(last.Request == nil || refusal.IsPoll(last.Request)) {
		if body, _ := refusal.Downloaded(last); refusal.Failed(body) {
			return errors.Join(err, runtime.NewResponseError(last))
		}
	}
	r := refusal.FromError(err)
	if r == nil || r.Request == nil || r.Kind == refusal.NotFound || !refusal.IsRead(r.Request.Method) {
		return err
	}
	written := acceptance(responses, r.Request)
	if written == nil {
		return err
	}
	// A poller's last request reads the resource itself.
	r.Accepted, r.Poll = true, written.Header.Get("Location")+written.Header.Get("Azure-AsyncOperation") != "" || written.StatusCode == http.StatusAccepted
	return r
}

// maxWatched bounds the responses that are kept of one run of an operation.
const maxWatched = 256

// A watchedContext collects the responses to the requests made with it. It is policy.WithCaptureResponse
// with a place for each response, so that an operation may make requests concurrently.
type watchedContext struct {
	context.Context
	mu    sync.Mutex
	slots []**http.Response
}

func (c *watchedContext) Value(key any) any {
	value := c.Context.Value(key)
	if !client.IsCaptureKey(key) {
		return value
	}
	slot, callersOwn := value.(**http.Response)
	if !callersOwn {
		slot = new(*http.Response)
	}
	c.add(slot)
	return slot
}

func (c *watchedContext) add(slot **http.Response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slots = append(c.slots[:min(len(c.slots), maxWatched-1)], slot)
}

func (c *watchedContext) responses() (responses []*http.Response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, slot := range c.slots {
		if resp := *slot; resp != nil {
			responses = append(responses, resp)
		}
	}
	return responses
}
