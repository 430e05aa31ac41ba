package pim

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/wait"
)

// maxRounds is enough for one try to meet a new ID at each of the 17 rules, or to confirm somebody's edit.
const maxRounds = 20

// update is the state of one Client.Update, kept across the wait loop's tries.
type update struct {
	target
	draft
	reads
	swap   swap
	unlock func() // nil until no other update of the policy can run

	remaining []edit              // what the last read lacked, less what was accepted since
	sent      map[string]sentRule // by rule ID; it leaves out writes that were refused outright
}

// A sentRule is the last write of one rule that may have been applied.
type sentRule struct {
	edit
	before   object // the rule without this update
	accepted bool
	// doubtfulID is the policy ID that it was sent to, if the write before it may have changed that.
	doubtfulID string
}

func newUpdate(t target, change func(*Settings) error) *update {
	return &update{
		target: t,
		draft:  draft{change: change, own: map[value]bool{}},
		reads:  reads{unsettledUntil: map[string]time.Time{}},
		sent:   map[string]sentRule{},
	}
}

// try reads and writes until a read shows what change asks for, or until only time can help.
func (u *update) try(ctx context.Context) wait.Outcome {
	if u.unlock == nil {
		u.unlock = u.engine.Lock(ctx, u.ref.key())
	}
	if u.unlock == nil {
		return wait.Probed(u.busy())
	}
	o := u.rounds(ctx)
	o.Accepted = len(u.sent) > 0 && len(u.remaining) == 0
	if !u.swap.open {
		u.swap.leave()
	}
	return o
}

// end lets the policy's next update begin.
func (u *update) end(ctx context.Context) {
	if u.swap.open { // change has panicked, so there is no error to say what is on
		_, _ = u.closeSwap(ctx)
	}
	u.swap.leave()
	if u.unlock != nil {
		u.unlock()
	}
}

func (u *update) rounds(ctx context.Context) wait.Outcome {
	var behind *setback // of the round before
	for range maxRounds {
		if err := u.read(ctx); err != nil {
			return wait.Probed(err)
		}
		if len(u.theirs) > 0 && u.doubtful() {
			continue
		}
		if u.mayBeOld() {
			return wait.Probed(u.stale("a rule shows another value than was written"))
		}
		if behind != nil && behind.policy == u.seen.name { // reading again has brought no other ID
			return wait.Probed(u.stale(summary(behind.err)))
		}
		if err := u.plan(); err != nil {
			return outcomeOfPlan(err)
		}
		if len(u.remaining) == 0 {
			return wait.Outcome{}
		}
		due := u.due()
		if len(due) == 0 {
			return wait.Probed(u.stale("the last write was accepted"))
		}
		if u.doubtful() && !u.swap.open { // a write could undo the edit, but an open swap is the greater harm
			continue
		}
		if u.opensSwap(due) && !u.swap.tryEnter(u.target) {
			if !u.swap.enter(ctx, u.target) {
				return wait.Probed(u.busy())
			}
			continue // the read has grown old meanwhile
		}
		accepted, err := u.write(ctx, due)
		switch {
		case err == nil:
			behind = nil
		case !isBehind(err):
			return outcomeOfWrite(err)
		case behind != nil && accepted == 0: // a new ID has not helped either
			return wait.Probed(u.stale(summary(err)))
		default:
			behind = &setback{u.seen.name, err}
		}
	}
	return wait.Probed(u.busy())
}

// A setback is a write that was refused because the read before it was out of date.
type setback struct {
	policy string
	err    error
}

// plan works out what remains to be written. It returns a refusal if the last read lacks an earlier update's write, or if
// such a write could still arrive and undo this update.
func (u *update) plan() error {
	unshown := u.observe(u.seen.rules)
	maps.DeleteFunc(unshown, func(id string, _ journal.RuleWrite) bool { return u.wrote(id) })
	for id, write := range unshown {
		if write.Shown || write.Ambiguous { // this read is behind, or may be
			return u.lacks(id)
		}
	}
	u.takeStock()
	if err := u.revise(u.seen.rules); err != nil {
		return err
	}
	// A write that has never shown may have been lost. An update that asks for the same again takes it over.
	keys := u.want.keys()
	for id, write := range unshown {
		if !write.Is(keys[id]) {
			return u.lacks(id)
		}
	}
	edits, err := u.seen.rules.edits(u.believed().settings(), u.want, u.ref.kind)
	if err != nil {
		return err
	}
	for id, key := range keys {
		if u.journal().MayOverwrite(id, key) {
			return u.stale("an unanswered write of " + id + " may still arrive")
		}
	}
	for _, e := range edits {
		if write, takenOver := unshown[e.id]; takenOver {
			u.record(sentRule{edit: e, accepted: !write.Unsure})
		}
	}
	u.remaining = edits
	if !includes(edits, contextRule) && !includes(edits, mfaRule) {
		u.swap.open = false
	}
	return nil
}

// takeStock notes what the last read says of the update's writes, in case change fails and there is no new plan.
func (u *update) takeStock() {
	for id, sent := range u.sent {
		if !u.showsOwn(u.seen.rules, id) && !includes(u.remaining, id) {
			u.remaining = append(u.remaining, sent.edit)
		}
	}
	if u.seesSwapClosed() {
		u.swap.open = false
	}
}

func (u *update) wrote(id string) bool {
	_, sent := u.sent[id]
	return sent
}

// record notes a write that may have been applied.
func (u *update) record(write sentRule) {
	write.before = u.seen.rules[write.id]
	if earlier, sent := u.sent[write.id]; sent {
		write.before = earlier.before
	}
	u.sent[write.id] = write
	u.noteSent(write.id)
}

// believed returns the last read, corrected where it may only seem to show what is wanted.
func (u *update) believed() ruleSet {
	rules, wanted := maps.Clone(u.seen.rules), u.want.keys()
	for id, sent := range u.sent {
		switch {
		case sent.key != wanted[id]: // change has thought again, and our write may not show yet
			rules[id] = sent.rule
		case !sent.accepted && u.unsettled(id): // the rule may have had the same value before an earlier update
			rules[id] = sent.before
		}
	}
	return rules
}

// due returns the remaining edits that are to be sent now.
func (u *update) due() []edit {
	keepsMFA := u.want.Activation.hasContext() && includes(u.remaining, contextRule) // until a read shows the context
	return slices.DeleteFunc(slices.Clone(u.remaining), func(e edit) bool {
		if e.id == mfaRule && keepsMFA {
			return true
		}
		return u.isOnItsWay(e) && !u.wentToOldID(e)
	})
}

// wentToOldID reports whether an edit was accepted at an ID that had changed already, where it may have been dropped.
func (u *update) wentToOldID(e edit) bool {
	id := u.sent[e.id].doubtfulID
	return id != "" && id != u.seen.name
}

// write sends edits until one fails, and returns how many were accepted.
func (u *update) write(ctx context.Context, edits []edit) (accepted int, err error) {
	opens, doubtfulID := u.opensSwap(edits), ""
	if opens {
		u.swap.on = u.believed().editTo(contextRule)
	}
	for _, e := range edits {
		tries, err := u.send(u.inLine(ctx, u.swap.open), u.seen.name, e)
		if tries.MayHaveApplied() {
			u.record(sentRule{edit: e, accepted: err == nil, doubtfulID: doubtfulID})
			u.swap.note(e, opens, tries, u.remaining)
		}
		if err != nil {
			return accepted, err
		}
		accepted++
		doubtfulID = u.seen.name
		u.remaining = slices.DeleteFunc(u.remaining, func(r edit) bool { return r.id == e.id })
	}
	return accepted, nil
}
