package wait

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/turns"
	"github.com/azsettle/azsettle/internal/verdict"
)

// A queue is a wait's place among the calls with the same cause. The zero value is in none.
type queue struct {
	cause  turns.Cause
	member *turns.Member
}

func (q *queue) leave() {
	if q.member != nil {
		q.member.Leave()
	}
}

func (q *queue) tried(passed bool) {
	switch {
	case q.member == nil:
	case passed:
		q.member.Passed()
	default:
		q.member.Refused()
	}
}

// cause names what holds the call back: an action, and the change that explains it or else the enclosing scope.
func (w *waiter) cause() turns.Cause { return w.causeWithin(w.verdict.Within) }

func (w *waiter) causeWithin(change scope.Scope) turns.Cause {
	v, bucket := w.verdict, w.bucket()
	action, place := v.Need.Action, cmp.Or(change, v.Need.At().Container()).Key()
	switch {
	case w.refusal.Reason == reason.NotFound:
		place = w.place(v.Need) // one thing's appearing says nothing of another's
	case v.Reason == reason.NewScope && bucket.Limit == turns.Writes:
		action = "" // a new scope holds back all writes alike
	}
	own := w.call.Profile.OwnRequests
	return turns.Cause{Bucket: bucket, Name: strings.ToLower(fmt.Sprintln(w.refusal.Reason, w.refusal.Principal, action, place, own)), Prepaid: own}
}

// pause holds back the call's cause, and the calls beside it that have not found the same explanation yet.
func (w *waiter) pause(retryAfter time.Duration) {
	w.tracker.turns.Pause(w.cause(), retryAfter)
	w.tracker.turns.Pause(w.causeWithin(""), retryAfter)
}

func (w *waiter) pausedUntil() time.Time {
	return clock.Later(w.tracker.turns.PausedUntil(w.cause()), w.tracker.turns.PausedUntil(w.causeWithin("")))
}

func (w *waiter) bucket() turns.Bucket {
	if req := w.refusal.Request; req != nil {
		return client.BucketOf(w.who, req)
	}
	if at := w.verdict.Need.At(); at != "" {
		return turns.Bucket{Who: w.who, Limit: turns.Reads, Subscription: at.Subscription().Key()}
	}
	return turns.Bucket{Who: w.who, Host: w.call.Subject}
}

func (w *waiter) chargeFirstTry() {
	if !w.call.Profile.OwnRequests {
		w.tracker.turns.Charge(w.bucket())
	}
}

// awaitTurn reports whether the call's turn came in time.
func (w *waiter) awaitTurn(ctx context.Context, step verdict.Step) bool {
	if cause := w.cause(); w.queue.member == nil || cause != w.queue.cause {
		w.queue.leave()
		w.queue = queue{cause, w.tracker.turns.Join(cause, w.first, w.progress.Tried)}
	}
	ctx, cancel := context.WithDeadline(ctx, w.progress.Deadline)
	defer cancel()
	switch own, has := w.queue.member.OwnTurn(w.progress.Tried); {
	case !has, step.Urgent:
	case own.After(time.Now()):
		step.Until = clock.Earlier(step.Until, own)
	default:
		step.Urgent = true
	}
	came := w.queue.member.Wait(ctx, step.Until, step.Urgent)
	return came && !w.pausedUntil().After(time.Now())
}

// retryAfter is when a call under NoWait should be made again, which is by the given time unless there is a crowd.
func (w *waiter) retryAfter(by time.Time) time.Duration {
	now := time.Now()
	next := clock.Later(now.Add(turns.Pause(now.Sub(w.first), 1)), w.verdict.TryAt)
	next = clock.Later(clock.Earlier(next, by), w.progress.PausedUntil)
	return max(clock.Later(next, w.tracker.turns.Slot(w.who, now.Sub(w.first))).Sub(now), time.Millisecond)
}
