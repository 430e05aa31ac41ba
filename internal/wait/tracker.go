package wait

import (
	"sync"
	"time"

	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/recent"
	"github.com/azsettle/azsettle/internal/turns"
)

// Tracker is what Engines share. The zero value is ready for use.
type Tracker struct {
	once    sync.Once
	made    time.Time
	journal *journal.Journal
	reads   *rbac.Cache
	turns   *turns.Scheduler

	histories *recent.Map[historyKey, history] // of calls under NoWait
	timeouts  *recent.Map[timeoutKey, time.Time]
	streaks   *recent.Map[streakKey, *streak]
	logged    *recent.Map[turns.Cause, bool]
}

func (t *Tracker) init() {
	t.made = time.Now()
	t.journal = journal.New()
	t.reads = rbac.NewCache()
	t.turns = turns.New()
	t.histories = newHistories()
	t.timeouts = recent.New[timeoutKey, time.Time](4096, timeoutMemory)
	t.streaks = recent.New[streakKey, *streak](4096, time.Hour)
	t.logged = recent.New[turns.Cause, bool](4096, logEvery)
}
