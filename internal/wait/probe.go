package wait

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"time"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/parallel"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/verdict"
)

// Probe is a harmless request. It returns nil if the service let it through.
type Probe = func(context.Context) error

// All makes one probe of several. Its error is that of the first that failed, in the order given.
func All(probes ...Probe) Probe {
	return func(ctx context.Context) error { return parallel.All(ctx, probes...) }
}

// MissingName returns a name that nothing has, and that every sort of resource and vault object may have.
func MissingName() string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	return "azsettle" + hex.EncodeToString(random[:])
}

// NeedOf is an action at a scope, as a refusal would state it.
func NeedOf(a rbac.Action, at scope.Scope) refusal.Need {
	return refusal.Need{Action: a.Name, Data: a.Data, Scope: string(at)}
}

// Settling is the wait for grants that nothing can probe. The zero value is ready for use.
type Settling struct{ firstSeen time.Time }

// Check returns a refusal until a grant that was made at the given time is Limits.Settle old.
func (s *Settling) Check(limits verdict.Limits, principal string, need refusal.Need, granted time.Time) error {
	// Whatever its date says, the grant is at least as old as our sight of it.
	s.firstSeen = cmp.Or(s.firstSeen, time.Now())
	granted = clock.Earlier(granted, s.firstSeen)
	if !time.Now().Before(limits.Settled(granted)) {
		return nil
	}
	return &refusal.Refusal{Reason: reason.Settling, Principal: principal, Needs: []refusal.Need{need}, Granted: granted}
}
