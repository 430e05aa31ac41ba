package pim

import (
	"context"
	"fmt"
	"time"

	"github.com/azsettle/azsettle/internal/wait"
)

const restoreLimit = 30 * time.Second

// abandon leaves the policy of a failed update safe, and says what state it is in.
func (c *Client) abandon(ctx context.Context, u *update, cause error) error {
	if len(u.sent) == 0 {
		return cause
	}
	failed := &UpdateError{Err: cause}
	restored := false
	if u.leftGap() {
		// The caller's giving up must not leave the role unprotected.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restoreLimit)
		defer cancel()
		r := &restore{writer: newWriter(u.target), context: edit{contextRule, u.sent[contextRule].before}}
		try := func(ctx context.Context) wait.Outcome { return outcomeOf(r.try(ctx)) }
		// The update's last event has been sent, and a "ready" after it would mislead.
		if err := run(ctx, c.engine.Silent(), u.target, wait.Call{Name: updateSpan, Profile: wait.ProbeProfile, Try: try}); err != nil {
			failed.Unprotected = true
			failed.Err = fmt.Errorf("%w; putting the authentication context back failed too: %v", cause, err)
		} else if restored = r.accepted; restored {
			failed.Err = fmt.Errorf("the authentication context was put back: %w", cause)
		}
	}
	for _, r := range u.want.rules() {
		if includes(u.remaining, r.id) || restored && r.id == contextRule {
			failed.Remaining = append(failed.Remaining, r.id)
		} else if _, ok := u.sent[r.id]; ok {
			failed.Applied = append(failed.Applied, r.id)
		}
	}
	return failed
}

// leftGap reports whether a context may be off without the MFA that was to replace it.
func (u *update) leftGap() bool {
	sent, ok := u.sent[contextRule]
	hadContext := ruleSet{contextRule: sent.before}.settings().Activation.hasContext()
	return ok && hadContext && sent.key == "" && u.want.Activation.RequireMFA && includes(u.remaining, mfaRule)
}

// restore turns an authentication context on again.
type restore struct {
	*writer
	context  edit
	accepted bool
}

func (r *restore) try(ctx context.Context) error {
	for {
		seen, err := r.read(ctx, true)
		if err != nil {
			return err
		}
		// A context that shows before we have written it may be a stale read.
		if a := seen.rules.settings().Activation; a.RequireMFA || r.accepted && a.hasContext() {
			return nil
		}
		if err := r.ready(seen.name, r.context); err != nil {
			return err
		}
		switch err := r.send(ctx, seen.name, r.context); {
		case err == nil:
			r.accepted = true
		case !isStale(err):
			return err
		}
	}
}
