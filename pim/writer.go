package pim

import (
	"context"
	"fmt"
	"time"

	"github.com/azsettle/azsettle/internal/refusal"
)

// A read cannot tell a lost write from one that does not show yet, so a rule is
// sent again only after a pause, which doubles. The pauses add up to just under
// the wait loop's five minutes.
const (
	maxSends   = 8
	firstPause = 3 * time.Second
	lastPause  = time.Minute
)

// writer sends rules one at a time, because a request with several is not known
// to be atomic, and keeps count so that none is sent too often.
type writer struct {
	target
	sends     map[string]int // by rule ID
	notBefore map[destination]time.Time
	last      string // what became of the last send
}

type destination struct{ policy, rule string }

const anyPolicy = ""

func newWriter(t target) *writer {
	return &writer{target: t, sends: map[string]int{}, notBefore: map[destination]time.Time{}}
}

// ready returns nil if the edits may be sent to the policy now.
func (w *writer) ready(policy string, edits ...edit) error {
	now := time.Now()
	for _, e := range edits {
		if now.Before(w.notBefore[destination{policy, e.id}]) || now.Before(w.notBefore[destination{anyPolicy, e.id}]) {
			return w.stale(w.last)
		}
		if w.sends[e.id] >= maxSends {
			return halt{fmt.Errorf("%w: rule %s was sent %d times; %s", ErrNotApplied, e.id, maxSends, w.last)}
		}
	}
	return nil
}

func (w *writer) send(ctx context.Context, policy string, e edit) error {
	err := w.write(ctx, w.ref, policy, e)
	pause := min(firstPause<<w.sends[e.id], lastPause)
	switch {
	case err == nil:
		// A change of ID makes it likelier that the write was lost.
		w.notBefore[destination{anyPolicy, e.id}] = time.Now().Add(pause / 3)
		w.last = "the last write was accepted"
	case isStale(err), isConflict(err):
		w.last = summary(err)
	case mayHaveApplied(err):
		return halt{err} // the wait loop would go on through it, as it does for our reads
	default:
		return err // such as a role that has not propagated, which is the wait loop's to pace
	}
	w.notBefore[destination{policy, e.id}] = time.Now().Add(pause)
	w.sends[e.id]++
	return err
}

// isConflict reports whether MFA was refused because a context is on.
func isConflict(err error) bool { return refusal.HasCode(err, "MfaAndAcrsConflict") }

// mayHaveApplied reports whether a failed write leaves its outcome open.
func mayHaveApplied(err error) bool {
	status := refusal.Status(err)
	return status < 400 || status >= 500
}
