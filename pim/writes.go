package pim

import (
	"context"
	"time"

	"github.com/azsettle/azsettle/internal/azsdk"
	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// This file sends rules, and holds reads against the journal of what was sent.

// shortestAge is the least age at which a write that does not show is taken for lost.
const shortestAge = 2500 * time.Millisecond

// journal is the policy's page in the Tracker's journal. Its tenant is known once a request has been made.
func (t target) journal() journal.Policy {
	at := scope.Scope(t.ref.scope).Key()
	if t.ref.kind == KindGroup {
		at = journal.GroupScope(at)
	}
	return t.engine.Journal.PolicyAt(t.engine.Azure.Caller(), at, t.ref.role)
}

// inLine returns a context whose requests are paced once the service throttles. Urgent ones go first.
func (t target) inLine(ctx context.Context, urgent bool) context.Context {
	return client.InLine(ctx, t.engine.Line(t.name()), urgent)
}

// send writes one rule, because a request with several is not known to be atomic.
func (t target) send(ctx context.Context, policy string, e edit) (*azsdk.Tries, error) {
	ctx, tries := client.Watch(ctx)
	err := t.write(ctx, t.ref, policy, e)
	if tries.MayHaveApplied() {
		t.journal().Wrote(e.id, e.key, err != nil)
	}
	if tries.MayApplyLater() {
		t.journal().Unanswered(e.id, e.key)
	}
	return tries, err
}

// isOnItsWay reports whether an edit has been accepted, and is to be given more time. A read cannot tell a lost write
// from a late one, so it is sent again whenever its age has doubled.
func (t target) isOnItsWay(e edit) bool {
	w, live := t.journal().Live(e.id)
	if !live || w.Unsure || !w.Is(e.key) {
		return false
	}
	return time.Since(w.Last) < max(shortestAge, w.Last.Sub(w.First))
}

// recentlyWritten returns the IDs of the rules that have a live write.
func (t target) recentlyWritten() (ids []string) {
	for id := range (Settings{}).keys() {
		if _, live := t.journal().Live(id); live {
			ids = append(ids, id)
		}
	}
	return ids
}

// observe tells the journal what a read shows, and returns the live writes that it does not prove, by rule ID.
func (t target) observe(rules ruleSet) map[string]journal.RuleWrite {
	page, writes := t.journal(), map[string]journal.RuleWrite{}
	for id, key := range rules.settings().keys() {
		page.Shows(id, key)
		if w, live := page.Live(id); live && (!w.Is(key) || w.Ambiguous) {
			writes[id] = w
		}
	}
	return writes
}

// isBehind reports whether a write was refused because the read before it was out of date: the policy has another ID,
// or MFA was asked for while a context is on.
func isBehind(err error) bool { return isStale(err) || refusal.HasCode(err, "MfaAndAcrsConflict") }
