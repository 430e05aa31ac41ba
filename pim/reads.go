package pim

import (
	"context"
	"slices"
	"time"
)

// This file tells an update's newer reads from its older ones.

const (
	// confirmingReads must agree before other values than an earlier read's count as somebody's edit. They could as
	// well be older, and building on those would undo what replaced them.
	confirmingReads = 15
	// unsettledFor is how long reads may go on showing what a rule held before an earlier update.
	unsettledFor = time.Minute
)

// reads is what an update has read.
type reads struct {
	seen snapshot // the last

	theirs   []value // what seems to be somebody's edit in it
	agreeing int     // reads in a row that have shown the same
	disputed bool    // some read has seemed to show an edit

	unsettledUntil map[string]time.Time // by the IDs of the rules that earlier updates have written
}

func (r *reads) unsettled(rule string) bool { return time.Now().Before(r.unsettledUntil[rule]) }

// doubtful reports whether reads have disagreed, and too few agree with the last to say that it is the newest.
func (r *reads) doubtful() bool { return r.disputed && r.agreeing < confirmingReads }

// mayBeOld reports whether what seems to be an edit may be from before an earlier update, however many reads agree.
func (r *reads) mayBeOld() bool {
	shown := r.seen.rules.settings()
	for rule := range r.unsettledUntil {
		edited := slices.ContainsFunc(shown.fieldsOf(rule), func(v value) bool { return slices.Contains(r.theirs, v) })
		if edited && r.unsettled(rule) {
			return true
		}
	}
	return false
}

func (u *update) read(ctx context.Context) error {
	ctx = u.inLine(ctx, u.swap.open)
	row, err := u.find(ctx)
	if err != nil {
		return err
	}
	if len(u.sent) == 0 {
		for _, rule := range u.recentlyWritten() {
			u.unsettledUntil[rule] = time.Now().Add(unsettledFor)
		}
	}
	// After an earlier update an old read can pass for a confirmation, so no write may be lost to an old ID.
	seen, err := u.rulesOf(ctx, row, row.effective || len(u.unsettledUntil) > 0)
	if err != nil {
		return err
	}
	u.journal().Found()
	u.seen = seen
	if len(u.sent) == 0 {
		return nil // nothing rests on the read before
	}
	if edits := u.othersEdits(seen.rules); !slices.Equal(edits, u.theirs) {
		u.theirs, u.agreeing = edits, 0
	}
	u.agreeing++
	u.disputed = u.disputed || len(u.theirs) > 0
	return nil
}
