package wait

import (
	"cmp"
	"context"
	"time"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/verdict"
)

// overtime is how far past the limit a try of the library's own may run.
const overtime = 15 * time.Second

// A waiter is one call's wait. Only its own goroutine touches it.
type waiter struct {
	*Engine
	call     Call
	settings settings
	began    time.Time
	attempts int

	outcome  Outcome // of the last try
	progress verdict.Progress
	weighing // the last refusal, and the verdict on it
	queue    queue
}

func (e *Engine) newWaiter(ctx context.Context, call Call) *waiter {
	s := settingsOf(ctx)
	s.limits = s.limits.Over(e.limits)
	return &waiter{Engine: e, call: call, settings: s, began: time.Now(), progress: verdict.Progress{NoWait: s.noWait}}
}

// wait is the one loop. It starts with a refusal in hand.
func (w *waiter) wait(ctx context.Context) error {
	defer w.queue.leave()
	for {
		now := time.Now()
		w.decide(now)
		w.updateProgress(ctx)
		switch step := verdict.Next(now, w.verdict, w.progress); step.Action {
		case verdict.Read:
			w.read(ctx)
		case verdict.Sleep:
			w.reportProgress(ctx)
			_ = clock.Sleep(ctx, step.Until) // the next step sees a cancellation
		case verdict.Try:
			w.reportProgress(ctx)
			if !w.awaitTurn(ctx, step) {
				continue
			}
			if outcome := w.try(ctx); !w.record(ctx, outcome) {
				return w.reportEnd(ctx, outcome.Err)
			}
		default:
			return w.reportEnd(ctx, w.giveUp(ctx, step))
		}
	}
}

func (w *waiter) updateProgress(ctx context.Context) {
	p := &w.progress
	p.Cancelled, p.Unrepeatable = ctx.Err() != nil, w.outcome.Unrepeatable
	p.Deadline = w.deadline(ctx)
	if expires := w.outcome.Expires; !expires.IsZero() {
		p.Deadline = clock.Earlier(p.Deadline, expires.Add(-verdict.Slack))
	}
	// A call keeps its pause when new evidence moves it to another cause.
	p.PausedUntil = clock.Later(p.PausedUntil, w.pausedUntil())
}

// deadline is when the call must end to return before its context does.
func (w *waiter) deadline(ctx context.Context) time.Time {
	deadline, ok := ctx.Deadline()
	if !ok {
		return w.began.AddDate(100, 0, 0)
	}
	return deadline.Add(-min(verdict.Slack, deadline.Sub(w.began)/10))
}

// try makes one try, and confirms it if it asks for that.
func (w *waiter) try(ctx context.Context) Outcome {
	began := time.Now()
	tryCtx := ctx
	// The caller's own request may be a long download, and a write that is cut short may have been applied.
	if w.call.Profile.OwnRequests && w.outcome.Harmless {
		var cancel context.CancelFunc
		tryCtx, cancel = context.WithDeadline(ctx, clock.Later(w.verdict.Limit, began).Add(overtime))
		defer cancel()
	}
	// A confirmation that was throttled goes on where it stopped. A new try would use up the room that it needs.
	outcome := w.outcome
	if interrupted := outcome.Confirm != nil && outcome.Refusal != nil && outcome.Refusal.Reason == reason.Unavailable; !interrupted {
		outcome = w.call.Try(tryCtx)
	}
	if c := outcome.Confirm; c != nil && !w.settings.noWait {
		outcome.Err = w.confirm(ctx, *c)
		outcome.Refusal, outcome.Harmless = refusal.FromError(outcome.Err), true
	}
	if took := time.Since(began); w.attempts == 0 || took < w.progress.Quickest {
		w.progress.Quickest = took
	}
	w.attempts++
	return outcome
}

// record takes in a try's outcome, and reports whether the wait goes on.
func (w *waiter) record(ctx context.Context, o Outcome) bool {
	o.Expires = cmp.Or(o.Expires, w.outcome.Expires) // a try without a response cannot tell
	w.outcome, w.progress.Tried, w.unreported = o, time.Now(), true
	r, goesOn := w.interpret(ctx, o)
	if r != nil {
		w.setRefusal(r)
	}
	if w.refusal != nil {
		w.pause(refusal.RetryAfter(refusal.Response(o.Err)))
	}
	if o.Err == nil && w.call.Subject != "" {
		w.Journal.Succeeded(w.route())
	}
	w.queue.tried(!goesOn && !refusal.Transient(o.Err))
	return goesOn
}
