package wait

import (
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/recent"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/verdict"
)

// A job is all the tries that count from one first refusal: one call's, or under NoWait those of many. This file finds
// each need's history within its job, and the timeouts of earlier jobs.

const (
	timeoutMemory = 10 * time.Minute
	// firstRound is how long after a refusal a caller of NoWait may note it as the first.
	firstRound = 15 * time.Second
)

// A historyKey has either a place or a job.
type historyKey struct {
	route                    uint64
	principal, action, place string
	job                      int64
}

type history struct {
	verdict.History
	saved time.Time
	route journal.Route
}

type timeoutKey struct {
	historyKey
	reason reason.Reason
	limits verdict.Limits // a call with others starts afresh
}

func newHistories() *recent.Map[historyKey, history] {
	return recent.New[historyKey, history](1<<15, 24*time.Hour)
}

// keys returns where a need's history is kept: by its place, and by its job in case the next try makes up a new name.
func (w *waiter) keys(need refusal.Need) (byPlace, byJob historyKey) {
	byPlace = historyKey{route: w.route().Kind, principal: w.principal(), action: strings.ToLower(need.Action), place: w.place(need)}
	byJob = historyKey{route: journal.NamedRoute(w.who).Kind, principal: byPlace.principal, action: byPlace.action, job: w.first.UnixNano()}
	return byPlace, byJob
}

// place is where a need is refused.
func (w *waiter) place(need refusal.Need) string {
	if need.At() == "" && w.refusal.Request != nil {
		return strings.ToLower(w.refusal.Request.URL.Path)
	}
	return need.At().Stable().Key()
}

// newCases returns a case for each need of the refusal.
func (w *waiter) newCases() []verdict.Case {
	beginning := w.cases == nil
	if beginning {
		w.histories = newHistories()
	}
	if w.settings.noWait {
		w.histories = w.tracker.histories
	}
	inherited := w.settings.noWait && w.inheritsJob()
	cases := make([]verdict.Case, len(w.refusal.Needs))
	for i, need := range w.refusal.Needs {
		h := verdict.History{Refused: w.first}
		if !inherited {
			h = w.recall(need)
		}
		h.Start, h.Called, h.TimedOut = h.Refused, w.last, w.lastTimeout(need)
		if beginning && !w.settings.noWait {
			h.Start = w.first
		}
		cases[i] = verdict.Case{Need: need, History: h, Limits: w.settings.limits, DefaultGrace: w.call.Profile.Grace}
	}
	return cases
}

// inheritsJob reports whether this is the first that the Tracker sees of a job that is older than itself. The refusal is
// then taken for the one that began the job. Callers may store that time in whole seconds.
func (w *waiter) inheritsJob() bool {
	older := w.first.Before(w.tracker.made.Add(-time.Second))
	return older && w.histories.Add(historyKey{route: journal.NamedRoute(w.who).Kind, job: w.first.UnixNano()}, history{})
}

// recall returns a need's history, or a new one.
func (w *waiter) recall(need refusal.Need) verdict.History {
	byPlace, byJob := w.keys(need)
	h := w.lookUp(byPlace)
	thisJob := h.saved.After(w.first.Add(-firstRound))
	if !thisJob && !h.Last.Final { // a denial stands from one job to the next
		h = w.lookUp(byJob)
	}
	if h.saved.IsZero() {
		return verdict.History{Refused: w.last}
	}
	// Nothing before the job counts towards its limits.
	h.Refused = clock.Later(h.Refused, w.first)
	if !h.NoSince.IsZero() {
		h.NoSince = clock.Later(h.NoSince, w.first)
	}
	if h.Explained.Before(w.first) {
		h.Explained = time.Time{}
	}
	return h.History
}

// lookUp returns a history, unless the request that it is about has succeeded since.
func (w *waiter) lookUp(key historyKey) history {
	h, _ := w.histories.Get(key)
	if w.Journal.SucceededSince(h.route.Exact, h.saved) {
		return history{}
	}
	return h
}

func (w *waiter) saveHistories() {
	for _, c := range w.cases {
		byPlace, byJob := w.keys(c.Need)
		h := history{c.History, time.Now(), w.route()}
		_, repeated := w.histories.Get(byPlace)
		w.histories.Put(byPlace, h)
		// A name that comes back is not made up, and other jobs may have begun in the same second.
		if repeated || h.Last.Final {
			h = history{}
		}
		w.histories.Put(byJob, h)
	}
}

// timeoutKey names a need's cause. Access is lacking for a whole route; anything else is about one thing.
func (w *waiter) timeoutKey(need refusal.Need) timeoutKey {
	key, _ := w.keys(need)
	if reason.AboutAccess(w.refusal.Reason) {
		key.place = ""
	}
	return timeoutKey{key, w.refusal.Reason, w.settings.limits}
}

// lastTimeout returns when a wait for the same cause ran out, unless something has succeeded or changed since.
func (w *waiter) lastTimeout(need refusal.Need) time.Time {
	key := w.timeoutKey(need)
	at, found := w.tracker.timeouts.Get(key)
	if !found || w.Journal.SucceededSince(key.route, at) || w.Journal.ChangedSince(at) {
		return time.Time{}
	}
	return at
}

// noteTimeout remembers a wait that ran its whole length, unless nothing tells whether a later one has the same cause.
func (w *waiter) noteTimeout() {
	why := w.refusal.Reason
	if why == reason.ShouldRetry || why == reason.Unavailable || w.principal() == "" {
		return
	}
	for _, c := range w.cases {
		whole := c.History.TimedOut.IsZero() || !c.History.Explained.IsZero()
		if whole {
			w.tracker.timeouts.Put(w.timeoutKey(c.Need), time.Now())
		}
	}
}
