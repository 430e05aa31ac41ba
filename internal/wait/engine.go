// Package wait is the one path from a refusal to its end: weigh the evidence, then wait or stop with a reason.
//
// loop.go has the loop, weigh.go the rows of evidence, writes.go and explain.go the first of those rows,
// and turns.go the order in which held-back calls try.
package wait

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/rbac"
)

// Engine runs waits for one credential. Its waits share evidence, memory and turns.
type Engine struct {
	Azure    *client.Azure
	Evidence *rbac.Reader

	limits  Limits
	onEvent func(context.Context, Event) // nil: log
	memory  *memory
	turns   *turns
}

// New returns an Engine. E is waitfor.Event, which this package cannot import. onEvent may be nil.
func New[E PublicEvent](cred azcore.TokenCredential, options azcore.ClientOptions, limits Limits, onEvent func(context.Context, E)) (*Engine, error) {
	azure, err := client.New(cred, options)
	if err != nil {
		return nil, fmt.Errorf("azsettle: %w", err)
	}
	e := &Engine{Azure: azure, Evidence: rbac.NewReader(azure), limits: limits, memory: newMemory(), turns: newTurns()}
	if onEvent != nil {
		e.onEvent = func(ctx context.Context, event Event) { onEvent(ctx, Public.Event(event).(E)) }
	}
	return e, nil
}

// Call is something to try until it is no longer refused.
type Call struct {
	Name string // of the span
	Try  func(context.Context) error

	// ReadOnly means that Try is safe to repeat after a 5xx or a network error.
	ReadOnly bool
	// Callers means that Try sends the caller's own requests, which may carry any identity.
	Callers bool
	// Resubmits means that Try starts an operation anew. Otherwise it repeats one request.
	Resubmits bool
	// NewSignIn means that the application or its secret may be new. Otherwise the token endpoint is
	// doubted only once it has yielded a token, so that a mistyped secret fails at once.
	NewSignIn bool
	// Once means that Try cannot be repeated.
	Once bool
	// ShouldRetry adds to the table. It may be nil.
	ShouldRetry func(*azcore.ResponseError) bool
	// Renewed is told of a new token, and Expires says when Try's token ends. Either may be nil.
	Renewed func(token string)
	Expires func() time.Time
}

// Result is how long a call took to succeed.
type Result struct {
	Waited   time.Duration
	Attempts int
}

// Run tries until the call succeeds, fails with an error that is no refusal, or has to give up.
func (e *Engine) Run(ctx context.Context, call Call) (result Result, err error) {
	if err := settingsOf(ctx).err; err != nil {
		return Result{}, err
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	ctx, end := runtime.StartSpan(ctx, call.Name, e.Azure.Tracer(), nil)
	defer func() {
		if err != nil && call.Resubmits && !Public.IsError(err) {
			end(errors.New("the operation failed")) // the caller's own error may quote a signed URL
		} else {
			end(err)
		}
	}()
	if call.Resubmits {
		ctx = client.Overlapping(shareLimit(ctx, e.Limits(ctx)))
	} else {
		ctx = client.Uncaptured(ctx)
	}
	began := time.Now()
	w := e.newWaiter(ctx, call)
	if err = w.try(ctx); w.takeIn(ctx, err) {
		err = w.wait(ctx)
	}
	w.annotate(e.Azure.Tracer().SpanFromContext(ctx), err)
	return Result{Waited: time.Since(began), Attempts: w.attempts}, err
}

// Resume is Run for a call whose first try took so long and failed with err. Nothing is spent on
// calls that succeed, so its span begins only now.
func (e *Engine) Resume(ctx context.Context, call Call, took time.Duration, err error) error {
	w := e.newWaiter(ctx, call)
	w.attempts, w.quickest = 1, took
	if !w.takeIn(ctx, err) {
		return err
	}
	if w.settings.err != nil {
		w.turns.leave(w.seat)
		return fmt.Errorf("%w; the call was refused: %w", w.settings.err, w.refusal) // err would quote the body
	}
	// Not runtime.StartSpan, which drops a span that lies within a client method's.
	ctx, span := e.Azure.Tracer().Start(ctx, call.Name, nil)
	defer span.End()
	err = w.wait(ctx)
	w.annotate(span, err)
	return err
}

// Span starts the span of a public operation. Runs within it add their outcome and no span of their own.
func (e *Engine) Span(ctx context.Context, name string) (context.Context, func(error)) {
	return runtime.StartSpan(client.Uncaptured(ctx), name, e.Azure.Tracer(), nil)
}

// PublicEvent is what this package needs of waitfor.Event.
type PublicEvent interface {
	fmt.Stringer
	slog.LogValuer
}

// Public makes the types that users see. Package waitfor declares them, so that its documentation shows
// their fields, and fills this in, because it imports this package.
var Public struct {
	Error   func(Failure) error
	IsError func(error) bool
	Event   func(Event) PublicEvent
}
