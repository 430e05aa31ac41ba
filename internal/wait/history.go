package wait

import (
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/recent"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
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
	route                    journal.Route
	principal, action, place string
	job                      int64
}

type history struct {
	verdict.History
	saved time.Time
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
	byPlace = historyKey{route: w.route(), principal: w.principal(), action: strings.ToLower(need.Action)}
	byJob = byPlace
	byPlace.place, byJob.job = w.place(need), w.first.UnixNano()
	return byPlace, byJob
}

// place is where a need is refused. The name of a role assignment or a deployment is no part of it.
func (w *waiter) place(need refusal.Need) string {
	at := need.At()
	_, madeUp := scope.GUID(at.Name())
	switch {
	case at == "" && w.refusal.Request != nil:
		return strings.ToLower(w.refusal.Request.URL.Path)
	case at != at.Container() && (madeUp || at.Is("Microsoft.Resources/deployments")):
		return at.Parent().Key()
	}
	return at.Key()
}

// newCases returns a case for each need of the refusal.
func (w *waiter) newCases() []verdict.Case {
	if w.histories == nil {
		w.histories = newHistories()
		if w.settings.noWait {
			w.histories = w.tracker.histories
		}
	}
	// A Tracker that is younger than the job has not seen it begin. It takes the first refusal that it does see for the
	// one that began it.
	inherited := w.first.Before(w.tracker.made) && w.settings.noWait &&
		w.histories.Add(historyKey{route: journal.NamedRoute(w.who), job: w.first.UnixNano()}, history{})

	cases := make([]verdict.Case, len(w.refusal.Needs))
	for i, need := range w.refusal.Needs {
		h := verdict.History{Refused: w.first}
		if !inherited {
			h = w.recall(need)
		}
		h.Start, h.Called, h.TimedOut = w.first, w.last, w.lastTimeout(need)
		if w.settings.noWait {
			h.Start = h.Refused // a job may have many steps, and each gets the whole bound
		}
		cases[i] = verdict.Case{Need: need, History: h, Limits: w.settings.limits, DefaultGrace: w.call.Profile.Grace}
	}
	return cases
}

// recall returns a need's history, or a new one.
func (w *waiter) recall(need refusal.Need) verdict.History {
	byPlace, byJob := w.keys(need)
	h, found := w.histories.Get(byPlace)
	found = found && !w.Journal.SucceededSince(byPlace.route, h.saved)
	switch {
	case found && h.Last.Final: // a denial stands from one job to the next
	case found && h.saved.After(w.first.Add(-firstRound)):
	default:
		if h, found = w.histories.Get(byJob); !found {
			return verdict.History{Refused: w.last}
		}
		h.Last.Final = false
	}
	// Nothing before the job counts towards its limits.
	h.Refused = clock.Later(h.Refused, w.first)
	if !h.NoSince.IsZero() {
		h.NoSince = clock.Later(h.NoSince, w.first)
	}
	return h.History
}

func (w *waiter) saveHistories() {
	for _, c := range w.cases {
		byPlace, byJob := w.keys(c.Need)
		w.histories.Put(byPlace, history{c.History, time.Now()})
		w.histories.Put(byJob, history{c.History, time.Now()})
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

// noteTimeout remembers a wait that ran its whole length. Only the caller knows whether two answers to which
// ShouldRetry said yes have one cause.
func (w *waiter) noteTimeout() {
	for _, c := range w.cases {
		whole := c.History.TimedOut.IsZero() || !c.History.Explained.IsZero()
		if whole && w.refusal.Reason != reason.ShouldRetry && w.refusal.Reason != reason.Unavailable {
			w.tracker.timeouts.Put(w.timeoutKey(c.Need), time.Now())
		}
	}
}
