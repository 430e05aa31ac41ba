package wait

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/token"
)

// A waiter is one call's wait. Only its own goroutine touches it.
type waiter struct {
	*Engine
	call     Call
	settings settings
	limits   Limits
	seat     *seat

	attempts int
	quickest time.Duration // of its tries
	first    time.Time     // what limits count from
	answered time.Time     // when the last try ended
	refused  time.Time     // the last refusal, in the order of the reads of evidence
	accepted bool
	passes   atomic.Int32 // the probes that Confirm has seen pass since the last refusal

	refusal    *refusal.Refusal // the last
	who        token.Identity   // whose token was refused
	staleToken string           // a refused token that has been replaced

	judgement judgement
	judged    time.Time // when the verdict last changed
	freshAt   time.Time // the judgement rests on nothing read before this
	nextLook  time.Time
	needs     map[refusal.Need]*needState

	// A replica may lack a grant that another has listed, and the next refusal may be of another need.
	listed     rbac.Evidence // the last that held a grant for one of the needs
	foundGrant bool          // a try has itself seen a grant listed
}

func (e *Engine) newWaiter(ctx context.Context, call Call) *waiter {
	w := &waiter{Engine: e, call: call, settings: settingsOf(ctx), limits: e.Limits(ctx)}
	w.settings.noWait = w.settings.noWait || call.Once
	return w
}

// wait is the one loop. It starts with a refusal in hand.
func (w *waiter) wait(ctx context.Context) (err error) {
	defer func() {
		if w.seat != nil {
			w.turns.leave(w.seat)
		}
		w.report(ctx, true, err)
	}()
	for {
		if err := w.stopAtOnce(); err != nil {
			return err
		}
		if now := time.Now(); ctx.Err() == nil && w.looksAt(now) {
			w.look(ctx, w.settings.noWait, now)
		}
		if err := w.conclude(ctx); err != nil {
			return err
		}
		w.report(ctx, false, nil)
		if w.rest(ctx) {
			if err := w.try(ctx); !w.takeIn(ctx, err) {
				return err
			}
		}
	}
}

// looksAt reports whether an ordinary look is due. A denial whose time is up gets a strict one instead.
func (w *waiter) looksAt(now time.Time) bool {
	return !now.Before(w.nextLook) && !now.Before(w.pausedUntil()) && (w.judgement.verdict != Denied || now.Before(w.limit()))
}

func (w *waiter) try(ctx context.Context) error {
	began := time.Now()
	if !w.call.Callers {
		ctx = context.WithValue(ctx, passesKey{}, &w.passes)
	}
	// The caller's own request may be a long download, and a write that is cut short may have been applied.
	if w.refusal != nil && w.call.ReadOnly && !w.call.Callers {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, rbac.Later(w.limit(), began).Add(overtime))
		defer cancel()
	}
	err := w.call.Try(ctx)
	if took := time.Since(began); w.attempts == 0 || took < w.quickest {
		w.quickest = took
	}
	w.attempts++
	return err
}

// stopAtOnce returns an error if no evidence and no wait could help.
func (w *waiter) stopAtOnce() error {
	switch r := w.refusal; {
	case r.Kind.Final():
		w.judgement = judgement{verdict: Denied, reason: string(r.Kind), need: r.Needs[0]}
	case r.Poll && w.call.Resubmits:
		w.judgement, w.accepted = judgement{reason: PollRefused, need: r.Needs[0]}, true
	default:
		return nil
	}
	return w.failure(nil, 0)
}

// conclude returns an error if the wait is over.
func (w *waiter) conclude(ctx context.Context) error {
	for {
		if err := ctx.Err(); err != nil {
			return w.fail(err, 0)
		}
		now, end, paused := time.Now(), w.end(ctx), w.pausedUntil()
		limit := w.limit()
		denied := w.judgement.verdict == Denied && !limit.After(end)
		switch {
		case w.settings.noWait && !w.call.Once && (now.Before(limit) || paused.After(now) && denied):
			next := rbac.Later(paused, now.Add(pause(now.Sub(w.first), 1, 0)))
			return w.fail(nil, max(earlier(rbac.Later(next, w.refusal.Until), rbac.Later(limit, paused)).Sub(now), time.Millisecond))
		case w.call.Once && now.Before(limit):
			return w.fail(nil, 0)
		case paused.After(now) && paused.After(w.patience(ctx)):
			w.judgement.detail = "Azure asked for a pause that outlasts the limit"
			return w.fail(w.deadlineError(ctx, paused), 0)
		case now.Before(end) || paused.After(now) && denied || !w.settings.noWait && w.owesTry(ctx):
			return nil
		case !denied:
			return w.fail(w.deadlineError(ctx, limit), 0)
		case !w.freshAt.Before(w.judgement.limit):
			return w.deny(ctx)
		}
		w.look(ctx, true, w.judgement.limit) // a grant may have been made since the last look
	}
}

// rest sleeps, and reports whether it is time for a try and not for a look or the end.
func (w *waiter) rest(ctx context.Context) bool {
	now, paused := time.Now(), w.pausedUntil()
	due := rbac.Later(w.end(ctx).Add(-w.margin()), paused) // the last try, turn or no turn
	wake := rbac.Later(w.nextLook, paused)
	if w.judgement.verdict == Pending && w.owesTry(ctx) && w.turns.draining(w.seat) {
		wake = due // a long backlog has no use for more evidence
	}
	switch {
	case !w.owesTry(ctx):
		sleep(ctx, earlier(wake, rbac.Later(w.end(ctx), paused)), nil)
		return false
	case w.refusal.Until.After(w.answered): // only time can help, so there are no turns to take
		due = rbac.Later(earlier(due, earlier(w.refusal.Until, w.answered.Add(lookEvery))), paused)
		sleep(ctx, earlier(due, wake), nil)
	case due.After(now) && w.turns.await(ctx, w.seat, earlier(due, wake)):
		return true
	}
	now = time.Now()
	return ctx.Err() == nil && !now.Before(due) && !now.Before(w.pausedUntil())
}

func (w *waiter) pausedUntil() time.Time { return w.turns.pausedUntil(w.seat) }

func (w *waiter) deny(ctx context.Context) error {
	if j := &w.judgement; j.reason == NoGrant {
		w.memory.noteDenial(w.who, w.principal(), j.need, w.stateOf(j.need).graceSpent)
		ctx, cancel := evidenceContext(ctx, time.Now().Add(2*time.Second))
		defer cancel()
		if role := w.Evidence.Eligible(ctx, w.query(j.need, j.at)); role != "" {
			j.reason, j.detail = NotActivated, "eligible for "+role
		}
	}
	return w.failure(nil, 0)
}
