package reliability

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/azsettle/azsettle/waitfor"
)

// checkStep holds one call of a story against the guarantees that turn on the story's earlier writes.
func (r *run) checkStep(c *call) {
	var answers []answer
	for _, a := range r.answers {
		if a.call == c {
			answers = append(answers, a)
		}
	}
	r.checkStepProgress(c)
	if answers == nil {
		return
	}
	r.checkStepWrites(c, answers)
	if c.step.until != "" {
		r.checkUntil(c, answers)
		return
	}
	r.checkStale(c, answers)
	r.checkStepDenial(c, answers[len(answers)-1])
}

func (r *run) checkStale(c *call, answers []answer) {
	last := answers[len(answers)-1]
	switch {
	case c.err == nil:
		if c.got != last.body {
			r.fail(trueSuccess, "the body is not that of the last answer")
		}
		if write, found := r.contradicted(last, c.ended); found {
			r.fail(ownWrites, "call %d got a success that contradicts the %s of call %d", c.id, write.method, write.call.id)
		}
	case waitfor.IsNotFound(c.err):
		for _, a := range slices.Backward(answers) {
			if a.status != http.StatusNotFound {
				continue
			}
			if write, found := r.contradicted(a, c.ended); found {
				r.fail(ownWrites, "call %d got a settled 404 that contradicts the %s of call %d", c.id, write.method, write.call.id)
			}
			return
		}
	}
}

// checkStepDenial holds that a refusal which a live write contradicts is neither denied nor handed back.
func (r *run) checkStepDenial(c *call, last answer) {
	denied := errors.Is(c.err, waitfor.ErrDenied)
	if denied && last.status != http.StatusForbidden && last.status != http.StatusConflict {
		r.fail(trueDenial, "call %d was not refused", c.id)
	}
	write, found := r.contradicted(last, c.ended)
	if !found || !last.arrived() {
		return
	}
	if denied {
		r.fail(trueDenial, "call %d was denied despite the %s of call %d", c.id, write.method, write.call.id)
	}
	if c.outcome() == "fault" && c.events == nil {
		r.fail(progress, "call %d did not wait for the %s of call %d", c.id, write.method, write.call.id)
	}
}

func (r *run) checkStepWrites(c *call, answers []answer) {
	r.checkLastEvent(c)
	read := c.step.method == http.MethodGet
	for _, a := range answers {
		// A try follows only one that was refused. azcore's own repeats lie within a try.
		again := slices.ContainsFunc(c.tries, func(t *try) bool { return t.began.After(a.sent) })
		endsTry := slices.ContainsFunc(c.tries, func(t *try) bool { return t.ended.Equal(a.answered) })
		if again && endsTry && a.mayHaveApplied() {
			r.fail(writeOnce, "call %d sent a %s again after %d %q", c.id, a.method, a.status, a.fault)
		}
	}
	// Only the Policy sees that azcore has repeated a POST.
	if c.step.method == http.MethodPost && !strings.HasPrefix(r.job.name, "Retry") {
		checkPOST(r, c, r.sentBy(c))
	}
	gaveUp, ok := errors.AsType[*waitfor.Error](c.err)
	if !ok {
		return
	}
	last := answers[len(answers)-1]
	_, readsBack := r.contradicted(last, c.ended)
	written := slices.ContainsFunc(r.answers, func(a answer) bool {
		concerned := a.call == c || read && a.call.id < c.id
		return concerned && a.method != http.MethodGet && a.served/100 == 2
	})
	switch {
	case gaveUp.Accepted && !written:
		r.fail(saysWritten, "call %d says Accepted, and nothing was written", c.id)
	case !gaveUp.Accepted && read && readsBack && last.arrived() && r.wroteTo(c):
		r.fail(saysWritten, "call %d reads back a write, and does not say Accepted", c.id)
	}
}

// wroteTo reports whether an earlier call has written the very URL of c, with success.
func (r *run) wroteTo(c *call) bool {
	return slices.ContainsFunc(r.calls[:c.id], func(earlier *call) bool {
		return earlier.step.url == c.step.url && earlier.step.claims != nil && earlier.err == nil
	})
}

// checkUntil holds that a success rests on a true and four more in a row, or under NoWait on one.
func (r *run) checkUntil(c *call, answers []answer) {
	for i := 1; i < len(c.tries); i++ {
		if c.tries[i].began.Before(c.tries[i-1].ended) {
			r.fail(trueSuccess, "calls of the condition overlap")
		}
	}
	inARow, wanted := 0, 5
	if c.noWait {
		wanted = 1
	}
	for _, a := range answers {
		switch {
		case !a.arrived() || !a.succeeded():
		case strings.Contains(a.body, c.step.until):
			inARow++
		default:
			inARow = 0
		}
	}
	if c.err == nil && inARow < wanted {
		r.fail(trueSuccess, "the condition held %d times in a row", inARow)
	}
}

// checkStepProgress holds that a story gets through if nothing but lag is in its way, and the lag is within the limits.
func (r *run) checkStepProgress(c *call) {
	limit := min(cmp.Or(r.limits.Pending, 45*minute), 5*minute)
	if c.step.until != "" {
		limit = cmp.Or(r.limits.Unknown, 10*minute)
	}
	const lastTries = 15 * second // Until confirms for up to 8 s
	interrupted := func(c *call) bool { return c.cancelAt+c.deadline > 0 }
	switch {
	case r.faults.rate > 0, r.faults.outage != "", r.config.Throttle.Reads.Size > 0:
	case r.config.TokenLifetime < time.Hour && strings.HasPrefix(r.job.name, "RoundTripper"): // it stops before its token expires
	case r.longestLag+r.config.ReplicaSpread+lastTries > limit:
	case slices.ContainsFunc(r.calls[:c.id+1], interrupted):
	case c.err == nil, c.outcome() == "not yet":
	case c.step.gone && c.outcome() == "not found":
	default:
		r.fail(progress, "every lag is within the limits, and the outcome of call %d is %s", c.id, c.outcome())
	}
}
