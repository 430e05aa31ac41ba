package wait

import (
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
)

// needState is what earlier looks of this wait found.
type needState struct {
	first      time.Time // when the need was first refused
	graceSpent time.Duration
	granted    judgement // the last that rested on a recent grant
	sighted    bool      // a grant that may allow it has been listed
	vanished   time.Time // since when that grant has been missing

	// Of its management group.
	asked                   time.Time // the oldest answer that counts
	missing, exists, unsure bool
}

func (s *needState) sight() { s.sighted, s.vanished = true, time.Time{} }

func actionOf(need refusal.Need) rbac.Action { return rbac.Action{Name: need.Action, Data: need.Data} }

func lists(e rbac.Evidence, need refusal.Need) bool {
	return e.Find(actionOf(need)).Match != rbac.No
}

// sight counts evidence that holds a grant for every need that it serves.
func (w *waiter) sight(e rbac.Evidence, beside refusal.Need) {
	w.listed = e
	for need, state := range w.needs {
		if need.Scope == beside.At().Container().Key() && lists(e, need) {
			state.sight()
		}
	}
}

func (w *waiter) stateOf(need refusal.Need) *needState {
	// Not by its exact scope: a resubmitted operation may make up a new name each time.
	key := refusal.Need{Action: need.Action, Data: need.Data, Scope: need.At().Container().Key()}
	s := w.needs[key]
	if s == nil {
		// Each need gets a whole grace period, even late in a wait. A reconciler keeps its own time.
		if s = (&needState{first: w.answered, sighted: w.foundGrant || lists(w.listed, need)}); w.settings.noWait {
			s.first = w.first
		}
		w.needs[key] = s
	}
	return s
}
