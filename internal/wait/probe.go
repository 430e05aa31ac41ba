package wait

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"sync"
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// Probe is a harmless request. It returns nil if the service let it through.
type Probe func(context.Context) error

// All makes one probe of several. Its error is that of the first that failed, in the order given.
func All(probes ...Probe) Probe {
	return func(ctx context.Context) error {
		var group sync.WaitGroup
		errs := make([]error, len(probes))
		for i, probe := range probes {
			group.Go(func() { errs[i] = probe(ctx) })
		}
		group.Wait()
		return cmp.Or(errs...)
	}
}

// Confirmed is the probe followed, if it passes, by Confirm.
func (p Probe) Confirmed(ctx context.Context) error {
	if err := p(ctx); err != nil {
		return err
	}
	return Confirm(ctx, p)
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
func (s *Settling) Check(limits Limits, principal string, need refusal.Need, granted time.Time) error {
	// Azure's clock may be ahead of ours, but the grant is at least as old as our sight of it.
	if s.firstSeen.IsZero() {
		s.firstSeen = time.Now()
	}
	until := earlier(granted, s.firstSeen).Add(orDefault(limits.Settle, defaultSettle))
	if !time.Now().Before(until) {
		return nil
	}
	return &refusal.Refusal{Kind: refusal.Settling, Principal: principal, Needs: []refusal.Need{need}, Until: until}
}
