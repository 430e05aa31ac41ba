package pim

import (
	"context"
	"fmt"
	"maps"
)

// update is the state of one Client.Update, kept across the wait loop's tries.
type update struct {
	*writer
	change func(*Settings) error

	seen  snapshot // the last read
	base  ruleSet  // what change was given
	want  Settings // what it made of that
	rerun bool     // a round of writes did not finish the job

	sent      map[string]sentRule // by rule ID; it leaves out writes that were refused outright
	remaining []edit              // what the last read lacked, less what was accepted since
	fewest    int                 // rules that any read has lacked
}

type sentRule struct {
	before object // the rule without this update
	key    string // the value that was sent
}

// try reads and writes until a read shows what change asks for.
func (u *update) try(ctx context.Context) error {
	for {
		seen, err := u.read(ctx, true)
		if err != nil {
			return err
		}
		if err := u.plan(seen); err != nil {
			return halt{err}
		}
		if len(u.remaining) == 0 {
			return nil
		}
		if u.fewest == 0 || len(u.remaining) < u.fewest {
			u.fewest = len(u.remaining)
			clear(u.sends) // the bound is on sends that get nowhere
		}
		if err := u.ready(seen.name, u.remaining...); err != nil {
			return err
		}
		if err := u.apply(ctx); err != nil {
			return err
		}
	}
}

// plan works out what remains to be written, running change if its last result may be out of date.
func (u *update) plan(seen snapshot) error {
	u.seen = seen
	shown := seen.rules.settings().keys()
	if u.base != nil && maps.Equal(shown, u.want.keys()) {
		u.remaining = nil
		return nil
	}

	// Hide our own writes, or a change such as "if a context is on, use MFA
	// instead" would stop half-way, and one that adds an hour would add two.
	base := maps.Clone(seen.rules)
	for id, sent := range u.sent {
		if shown[id] == sent.key {
			base[id] = sent.before
		}
	}
	if want := base.settings(); u.base == nil || u.rerun || !maps.Equal(want.keys(), u.base.settings().keys()) {
		if err := u.change(&want); err != nil {
			return fmt.Errorf("the change failed: %w", err)
		}
		u.want, u.rerun = want, false
	}
	u.base = base

	edits, err := seen.rules.edits(u.want, u.ref.kind)
	if err == nil {
		u.remaining = edits
	}
	return err
}

// apply sends the remaining rules. It returns nil when it is time to read again.
func (u *update) apply(ctx context.Context) error {
	keys := u.want.keys()
	movesContext := includes(u.remaining, contextRule)
	for len(u.remaining) > 0 {
		e := u.remaining[0]
		err := u.send(ctx, u.seen.name, e)
		// A 404 may follow a first attempt, repeated by azcore, that changed the ID.
		if err == nil || isStale(err) || mayHaveApplied(err) {
			u.sent[e.id] = sentRule{u.base[e.id], keys[e.id]}
		}
		if isStale(err) || isConflict(err) && movesContext { // the context's write was lost
			break
		}
		if err != nil {
			return err
		}
		u.remaining = u.remaining[1:]
		if e.id == contextRule && u.want.Activation.hasContext() && includes(u.remaining, mfaRule) {
			return nil // MFA stays on until a read shows the context
		}
	}
	u.rerun = true
	return nil
}
