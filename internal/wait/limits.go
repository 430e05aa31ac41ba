package wait

import (
	"context"
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
)

const (
	// slack is the room that the last try gets before a limit, beyond what a try is known to take.
	slack = 250 * time.Millisecond
	// tokenDelay covers azcore's bearer cache, which asks for a token at most every 30 s.
	tokenDelay = 45 * time.Second
	// overtime is how far past the limit a probe may run. A last try that passes needs it for its burst.
	overtime = 15 * time.Second
)

// limit is when the verdict's time is up. A denial is held until a new token has been tried.
func (w *waiter) limit() time.Time {
	j := w.judgement
	if j.reason == NoGrant && w.limits.Grace >= 0 && w.staleToken != "" && w.staleToken == w.token() {
		return rbac.Later(j.limit, w.stateOf(j.need).first.Add(tokenDelay))
	}
	return j.limit
}

// end is the limit, unless the caller's time runs out first.
func (w *waiter) end(ctx context.Context) time.Time { return w.within(ctx, w.limit()) }

func (w *waiter) within(ctx context.Context, limit time.Time) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		limit = earlier(limit, deadline.Add(-min(slack, deadline.Sub(w.first)/10)))
	}
	if w.call.Expires != nil {
		if expires := w.call.Expires(); !expires.IsZero() {
			limit = earlier(limit, expires.Add(-slack))
		}
	}
	return limit
}

// patience is the longest pause that is sat out. A grace period is too short to give up on.
func (w *waiter) patience(ctx context.Context) time.Time {
	if w.judgement.verdict == Denied {
		return w.within(ctx, rbac.Later(w.limit(), w.unknownLimit(w.judgement.need, w.first)))
	}
	return w.end(ctx)
}

// deadlineError returns the context's error-to-be if its deadline comes before the given time.
func (w *waiter) deadlineError(ctx context.Context, before time.Time) error {
	if deadline, ok := ctx.Deadline(); ok && deadline.Add(-slack).Before(before) && time.Until(deadline) <= max(slack, time.Until(w.pausedUntil())) {
		return context.DeadlineExceeded
	}
	return nil
}

func (w *waiter) margin() time.Duration { return w.quickest + slack }

// owesTry reports whether the call has yet to make a last try of its own.
func (w *waiter) owesTry(ctx context.Context) bool {
	end := w.end(ctx)
	return w.answered.Before(end.Add(-w.margin())) || w.answered.Before(w.judged) && !w.limit().After(end)
}

func (w *waiter) unknownLimit(need refusal.Need, start time.Time) time.Time {
	return start.Add(orDefault(w.limits.Unknown, w.refusal.Bound(need)))
}

func (w *waiter) pending() time.Duration { return orDefault(w.limits.Pending, defaultPending) }

// recently is how far back a change explains a refusal. A shorter limit ends the wait; it does not make the change old.
func (w *waiter) recently() time.Duration { return max(defaultPending, w.pending()) }

func (w *waiter) grace(need refusal.Need, state *needState) time.Duration {
	grace := longGrace
	if w.call.Callers {
		grace = shortGrace
	}
	if grace = orDefault(w.limits.Grace, grace); w.memory.wasDenied(w.who, w.principal(), need, grace, state.first) {
		return 0
	}
	state.graceSpent = grace
	return grace
}
