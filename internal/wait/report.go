package wait

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/tracing"

	"github.com/azsettle/azsettle/internal/azsdk"
	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/report"
	"github.com/azsettle/azsettle/internal/verdict"
)

const (
	quietFor        = 10 * time.Second
	logEvery        = time.Minute
	eligibleTimeout = 2 * time.Second
)

// giveUp returns the error of a wait that ends with the given step. Nothing changes it afterwards.
func (w *waiter) giveUp(ctx context.Context, step verdict.Step) error {
	if w.verdict.Final && w.verdict.Reason == reason.NoGrant {
		w.nameEligibleRole(ctx)
	}
	event, need := w.lastEvent(), w.verdict.Need
	readsBack := event.Reason != reason.GroupNotFound && w.Journal.ReadsBack(w.answer(need))
	e := &report.Error{
		Verdict: event.Verdict, Reason: event.Reason, Detail: event.Detail, Waited: event.Waited, Attempts: event.Attempts,
		PrincipalID: event.PrincipalID, Action: need.Action, Scope: need.Scope, DataAction: need.Data,
		Accepted: w.outcome.Accepted || readsBack,
		Err:      w.refusal.Err,
	}
	// A deadline in the chain would pass for the caller's own.
	if fault := w.outcome.Err; refusal.Transient(fault) && refusal.Status(fault) == 0 && !errors.Is(fault, context.DeadlineExceeded) {
		e.Err = errors.Join(e.Err, fault)
	}
	switch step.Action {
	case verdict.AskAgain:
		e.RetryAfter = w.retryAfter(step.Until)
	case verdict.TimeOut:
		w.noteTimeout()
		if refusal.Transient(w.outcome.Err) {
			e.Err = errors.Join(e.Err, report.ErrUnsettled)
		}
	case verdict.GiveUp:
		e.Err = errors.Join(e.Err, report.ErrUnsettled)
	case verdict.MissDeadline:
		e.Err = errors.Join(w.deadlineError(ctx), e.Err)
	}
	if step.Action != verdict.AskAgain && w.progress.PausedUntil.After(clock.Earlier(w.verdict.Patience, w.progress.Deadline)) {
		e.Detail = "Azure asked for a pause that outlasts the limit"
	}
	w.saveHistories()
	return e
}

func (w *waiter) deadlineError(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case w.progress.Deadline.Equal(w.deadline(ctx)):
		return context.DeadlineExceeded // it is about to be
	}
	return report.ErrUnsettled // the token is about to expire
}

// nameEligibleRole adds to a denial the role that would end it, if PIM has one for the principal to activate.
func (w *waiter) nameEligibleRole(ctx context.Context) {
	ctx, cancel := evidenceContext(ctx, clock.Earlier(time.Now().Add(eligibleTimeout), w.progress.Deadline))
	defer cancel()
	need := w.verdict.Need
	weighed := w.cases[slices.IndexFunc(w.cases, func(c verdict.Case) bool { return c.Need == need })].Facts.Scope
	if role := w.Reader.Eligible(ctx, w.principal(), weighed, actionOf(need)); role != "" {
		w.verdict.Reason, w.verdict.Detail = reason.NotActivated, "eligible for "+role
	}
}

func (w *waiter) event() report.Event {
	v := w.verdict
	return report.Event{
		Verdict: v.Verdict, Reason: v.Reason, Detail: cmp.Or(v.Detail, w.refusal.Detail),
		PrincipalID: w.principal(), Action: v.Need.Action, Scope: v.Need.Scope, Waited: time.Since(w.first), Attempts: w.attempts,
	}
}

func (w *waiter) lastEvent() report.Event {
	event := w.event()
	event.Done = true
	if event.Verdict == report.Denied && !w.verdict.Final {
		event.Verdict = report.Unknown // the grace period is not over
	}
	return event
}

// reportProgress tells the user of a try or a read. The call holds no turn meanwhile, so a listener that blocks holds
// up nobody else.
func (w *waiter) reportProgress(ctx context.Context) {
	if !w.unreported {
		return
	}
	w.unreported = false
	event := w.event()
	event.Remaining = max(0, time.Until(clock.Earlier(w.verdict.Limit, w.progress.Deadline)))
	switch {
	case w.onEvent != nil:
		w.onEvent(ctx, event)
	case event.Waited >= quietFor && w.tracker.logged.Add(w.cause(), true):
		slog.InfoContext(ctx, "azsettle: waiting for Azure", "wait", event)
	}
}

// reportEnd tells the user how the call ended, and returns err.
func (w *waiter) reportEnd(ctx context.Context, err error) error {
	if w.onEvent == nil {
		return err
	}
	event := w.lastEvent()
	event.Err = shown(err)
	if e, ok := errors.AsType[*report.Error](err); ok {
		event.Verdict, event.Reason, event.Detail = e.Verdict, e.Reason, e.Detail
		event.PrincipalID, event.Action, event.Scope, event.Waited, event.Attempts = e.PrincipalID, e.Action, e.Scope, e.Waited, e.Attempts
	}
	w.onEvent(ctx, event)
	return err
}

func isReported(err error) bool { return errors.As(err, new(*report.Error)) }

// shown returns err as events and spans may show it. Any error but our own may quote a body or a signed URL.
func shown(err error) error {
	if e, ok := errors.AsType[*report.Error](err); ok {
		return e
	}
	if err == nil {
		return nil
	}
	return unquoted{err}
}

type unquoted struct{ err error }

func (unquoted) Error() string   { return "the call failed, with an error that is no refusal" }
func (u unquoted) Unwrap() error { return u.err }

// Span starts the span of a public operation that sends the library's own requests. Runs within it add their outcome,
// and no span of their own.
func (e *Engine) Span(ctx context.Context, name string) (context.Context, func(error)) {
	return e.startSpan(azsdk.Concurrent(ctx), name)
}

func (e *Engine) startSpan(ctx context.Context, name string) (context.Context, func(error)) {
	ctx, end := runtime.StartSpan(ctx, name, e.Azure.Tracer, nil)
	return ctx, func(err error) { end(shown(err)) }
}

func (w *waiter) annotate(span tracing.Span, err error) {
	outcome := "ready"
	if e, ok := errors.AsType[*report.Error](err); ok {
		outcome = e.Verdict.String()
		span.SetStatus(tracing.SpanStatusError, e.Error())
	} else if err != nil {
		outcome = "failed"
	}
	span.SetAttributes(tracing.Attribute{Key: "azsettle.verdict", Value: outcome}, tracing.Attribute{Key: "azsettle.attempts", Value: w.attempts})
	if w.refusal != nil {
		span.SetAttributes(tracing.Attribute{Key: "azsettle.reason", Value: string(w.verdict.Reason)})
	}
}
