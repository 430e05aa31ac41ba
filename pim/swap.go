package pim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/azsettle/azsettle/internal/azsdk"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/wait"
)

const (
	// openSwaps is how many of a Tracker's updates may have turned a context off and not yet seen MFA on.
	openSwaps = 8
	// repairLimit is the time for each way to close the swap of an update that has failed. It outlasts a Retry-After.
	repairLimit = time.Minute
)

// A swap replaces an authentication context with MFA. The service refuses MFA while a context is on, so the role has
// neither for a moment.
type swap struct {
	release func() // gives back its place among the open swaps; nil without one

	open bool // the context may be off, and no read has shown MFA
	late bool // a write that turns the context off may still be under way

	off, mfa edit // the swap
	on       edit // what puts the context back
}

// opensSwap reports whether edits begin a swap.
func (u *update) opensSwap(edits []edit) bool {
	had := u.believed().settings().Activation
	replacesContext := had.hasContext() && !u.want.Activation.hasContext() && includes(edits, contextRule)
	return replacesContext && !had.RequireMFA && u.want.Activation.RequireMFA && !u.swap.open
}

// seesSwapClosed reports whether the last read shows MFA as it was written, or a context that somebody else has set.
func (u *update) seesSwapClosed() bool {
	shown := u.seen.rules.settings().Activation
	if shown.RequireMFA {
		return u.sent[mfaRule].accepted
	}
	another := shown.hasContext() && u.seen.rules.editTo(contextRule).key != u.swap.on.key
	return another && !u.swap.late
}

func (s *swap) tryEnter(t target) bool {
	if s.release == nil {
		s.release = t.engine.TryAcquire("swaps", openSwaps)
	}
	return s.release != nil
}

func (s *swap) enter(ctx context.Context, t target) bool {
	s.release = t.engine.Acquire(ctx, "swaps", openSwaps)
	return s.release != nil
}

func (s *swap) leave() {
	if s.release != nil {
		s.release()
		s.release = nil
	}
}

// note takes in a write that may have been applied. opens means that it is among the edits which begin the swap.
func (s *swap) note(e edit, opens bool, tries *azsdk.Tries, remaining []edit) {
	if e.id != contextRule {
		return
	}
	s.late = s.late || tries.MayApplyLater()
	if i := slices.IndexFunc(remaining, func(r edit) bool { return r.id == mfaRule }); opens && i >= 0 {
		s.open, s.off, s.mfa = true, e, remaining[i]
	}
}

// A protection is what a failed update has left on.
type protection int

const (
	asItWas protection = iota // the context was put back
	byMFA
	byEither // the context was put back, and MFA may be on too
	uncertain
)

// closeSwap turns MFA on or puts the context back, although the caller has given up. It returns what is on, and why
// that is uncertain if it is.
func (u *update) closeSwap(ctx context.Context) (protection, error) {
	ctx = u.inLine(wait.Detached(ctx), true)
	s := u.swap
	u.swap.open = false
	// A context that is put back could be turned off by a write still under way, or be on beside MFA.
	if s.late || u.wrote(mfaRule) {
		if u.repair(ctx, u.mfaMayBeOld(), s.off, s.mfa) == nil {
			return byMFA, nil
		}
	}
	if err := u.repair(ctx, true, s.on); err != nil {
		return uncertain, fmt.Errorf("putting the authentication context back failed too: %v", err)
	}
	_, mfaIsLive := u.journal().Live(mfaRule)
	switch {
	case s.late:
		return uncertain, errors.New("the authentication context was put back, but the write that turns it off may still arrive")
	case mfaIsLive && u.wrote(mfaRule):
		return byEither, nil
	}
	return asItWas, nil
}

// mfaMayBeOld reports whether a read that shows MFA could be from before this update.
func (u *update) mfaMayBeOld() bool {
	write, sent := u.sent[mfaRule]
	if !sent {
		return true
	}
	return !write.accepted && u.unsettled(mfaRule)
}

// repair sends edits until a read shows the last of them. mayBeOld means that a read which shows it before it has been
// accepted may be out of date.
func (t target) repair(ctx context.Context, mayBeOld bool, edits ...edit) error {
	ctx, cancel := context.WithTimeout(ctx, repairLimit)
	defer cancel()
	last := edits[len(edits)-1]
	round := func(ctx context.Context) (done bool, err error) {
		row, err := t.find(ctx)
		if err != nil {
			return false, err
		}
		seen, err := t.rulesOf(ctx, row, true) // which an old ID fails
		if err != nil {
			return false, err
		}
		_, unproven := t.observe(seen.rules)[last.id]
		trusted := !unproven && !mayBeOld
		if trusted && seen.rules.editTo(last.id).key == last.key {
			return true, nil
		}
		for _, e := range slices.DeleteFunc(slices.Clone(edits), t.isOnItsWay) {
			if _, err := t.send(ctx, seen.name, e); err != nil {
				return false, err
			}
			mayBeOld = mayBeOld && e.id != last.id
		}
		return false, nil
	}
	try := func(ctx context.Context) wait.Outcome {
		done, err := round(ctx)
		if err == nil && !done {
			done, err = round(ctx)
		}
		switch {
		case done:
			return wait.Outcome{}
		case err == nil:
			return wait.Probed(t.stale("the last write was accepted"))
		case isBehind(err):
			return wait.Probed(t.stale(summary(err)))
		case refusal.Transient(err): // each edit may be sent twice, and giving up would leave the gap
			return wait.Probed(&refusal.Refusal{Reason: reason.Unavailable, Err: err})
		}
		return wait.Probed(err)
	}
	// The update's last event has been sent, and a "ready" after it would mislead.
	return run(ctx, t.engine.Silent(), t, wait.Call{Name: updateSpan, Profile: wait.ProbeProfile, Try: try})
}
