package client

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azsettle/azsettle/internal/refusal"
)

// requestTimeout ends a request that hangs, which azcore by default does not.
const requestTimeout = time.Minute

var errNoAnswer = errors.New("the service did not answer within a minute")

// A gate is the last thing that each of the library's own requests passes, below azcore's retries. So it sees
// every Retry-After, even one that azcore sits out or that is lost among overlapping probes.
type gate struct {
	timeout bool // false if the caller has set a TryTimeout

	mu        sync.Mutex
	notBefore map[lane]time.Time
}

// A lane is requests that are throttled together. Evidence has its own, so that it does not hold up probes.
type lane struct {
	host     string
	evidence bool
}

func laneOf(req *http.Request) lane {
	path := strings.ToLower(req.URL.Path)
	asksHierarchy := req.Method == http.MethodPost && strings.HasPrefix(path, "/providers/")
	return lane{Host(req.URL), asksHierarchy || strings.Contains(path, "/providers/microsoft.authorization/")}
}

func (g *gate) Do(req *policy.Request) (*http.Response, error) {
	ctx, l := req.Raw().Context(), laneOf(req.Raw())
	if left := g.pause(l, 0); left > 0 {
		return stillThrottled(req.Raw(), left), nil
	}
	if g.timeout {
		timed, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel() // azcore has read the body by then
		req = req.WithContext(timed)
	}
	resp, err := req.Next()
	switch {
	case resp != nil && resp.StatusCode >= http.StatusBadRequest:
		g.pause(l, refusal.RetryAfterOf(resp))
	case err != nil && ctx.Err() == nil && req.Raw().Context().Err() != nil:
		err = errNoAnswer // not context.DeadlineExceeded, which callers would take for their own
	}
	return resp, err
}

// pause closes a lane for at least so long, and returns how long it is closed.
func (g *gate) pause(l lane, atLeast time.Duration) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	left := time.Until(g.notBefore[l])
	if atLeast > max(0, left) {
		g.notBefore[l], left = time.Now().Add(atLeast), atLeast
	}
	return left
}

// stillThrottled answers as the service would, so that whoever asked waits in its usual way.
func stillThrottled(req *http.Request, left time.Duration) *http.Response {
	header := http.Header{"Retry-After-Ms": {strconv.FormatInt(int64((left+time.Millisecond-1)/time.Millisecond), 10)}}
	return &http.Response{
		StatusCode: http.StatusTooManyRequests, Status: "429 Too Many Requests (not sent, because of an earlier Retry-After)",
		Header: header, Body: http.NoBody, Request: req,
	}
}
