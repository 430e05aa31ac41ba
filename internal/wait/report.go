package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/tracing"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
)

// Verdict mirrors waitfor.Verdict.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	Pending
	Denied
)

func (v Verdict) String() string {
	switch v {
	case Pending:
		return "pending"
	case Denied:
		return "denied"
	}
	return "unknown"
}

// The reasons that evidence gives. Without one, a refusal's kind is its reason.
const (
	RecentWrite  = "RecentWrite"
	NewScope     = "NewScope"
	GroupMissing = "GroupNotFound"
	RecentGrant  = "RecentGrant"
	NoGrant      = "NoGrant"
	NotActivated = "NotActivated"
	OldGrant     = "OldGrant"
	Unreadable   = "EvidenceUnreadable"
	PollRefused  = "PollRefused"
)

// State is where a wait stands.
type State struct {
	Verdict                    Verdict
	Reason, Detail             string
	PrincipalID, Action, Scope string
	DataAction                 bool
	Waited                     time.Duration
	Attempts                   int
}

// Failure mirrors waitfor.Error.
type Failure struct {
	State
	Accepted   bool
	RetryAfter time.Duration
	Err        error
}

// Event mirrors waitfor.Event.
type Event struct {
	State
	Remaining time.Duration
	Done      bool
	Err       error
}

const (
	quietFor = 10 * time.Second
	logEvery = time.Minute
)

func (w *waiter) state() State {
	j := w.judgement
	return State{
		Verdict: j.verdict, Reason: j.reason, Detail: cmp.Or(j.detail, w.refusal.Detail),
		PrincipalID: w.principal(), Action: j.need.Action, Scope: j.need.Scope, DataAction: j.need.Data,
		Waited: time.Since(w.first), Attempts: w.attempts,
	}
}

// fail ends the wait without a "no". cause is the context's error, if that ended it.
func (w *waiter) fail(cause error, retryAfter time.Duration) error {
	if w.judgement.verdict == Denied {
		w.judgement.verdict = Unknown // the grace period is not over
	}
	return w.failure(cause, retryAfter)
}

func (w *waiter) failure(cause error, retryAfter time.Duration) error {
	err := w.refusal.Err
	if cause != nil {
		err = errors.Join(cause, err)
	}
	return Public.Error(Failure{State: w.state(), Accepted: w.accepted, RetryAfter: retryAfter, Err: err})
}

// report tells the user how the wait stands. The waiter is in no queue, so a listener that blocks holds up nobody else.
func (w *waiter) report(ctx context.Context, done bool, err error) {
	event := Event{State: w.state(), Done: done}
	if !done {
		event.Remaining = max(0, time.Until(w.end(ctx)))
	} else if err != nil && Public.IsError(err) {
		event.Err = err // any other may quote a URL or a body
	} else if err != nil {
		event.Err = errAnswered
	}
	switch {
	case w.onEvent != nil:
		w.onEvent(ctx, event)
	case !done && event.Waited >= quietFor && w.turns.mayLog(w.seat):
		slog.InfoContext(ctx, "azsettle: waiting for Azure", "wait", Public.Event(event))
	}
}

var errAnswered = errors.New("the call is no longer refused, but failed in another way")

func (w *waiter) annotate(span tracing.Span, err error) {
	verdict := "ready"
	if err != nil {
		verdict = "failed"
	}
	if w.refusal != nil {
		span.SetAttributes(tracing.Attribute{Key: "azsettle.reason", Value: w.judgement.reason})
	}
	if err != nil && Public.IsError(err) && w.refusal != nil {
		verdict = w.judgement.verdict.String()
		span.SetStatus(tracing.SpanStatusError, err.Error())
	}
	span.SetAttributes(tracing.Attribute{Key: "azsettle.verdict", Value: verdict}, tracing.Attribute{Key: attemptsKey, Value: w.attempts})
}

const attemptsKey = "azsettle.attempts"

// TraceAttempts puts the total on the span of an operation that is several Runs, each of which counts only its own.
func (e *Engine) TraceAttempts(ctx context.Context, total int) {
	e.Azure.Tracer().SpanFromContext(ctx).SetAttributes(tracing.Attribute{Key: attemptsKey, Value: total})
}

// unreadable says why evidence could not be read, without quoting the service.
func unreadable(err error) string {
	switch status := refusal.Status(err); {
	case status == http.StatusForbidden:
		return "reading them is refused too"
	case errors.Is(err, rbac.ErrUnaccounted):
		return rbac.ErrUnaccounted.Error()
	case status != 0:
		return fmt.Sprintf("reading them gave HTTP %d", status)
	}
	return ""
}
