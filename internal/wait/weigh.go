package wait

import (
	"cmp"
	"context"
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

const (
	// A grant that was listed must stay away this long before we believe it: one replica may lack it.
	vanishedFor = time.Minute
	// A date further ahead than this is wrong, and does not count as recent.
	clockSkew = 5 * time.Minute
)

// A judgement is what the evidence says of one need.
type judgement struct {
	verdict        Verdict
	reason, detail string
	limit          time.Time
	need           refusal.Need
	at             scope.Scope // where it was weighed
	within         scope.Scope // the narrowest scope that is known to hold the cause
	lookAgain      time.Time
}

// weigh goes through the rows of evidence. The first that applies decides.
func (w *waiter) weigh(ctx context.Context, l look, need refusal.Need) judgement {
	r, state := w.refusal, w.stateOf(need)
	switch r.Kind {
	case refusal.Settling:
		limit := w.first.Add(orDefault(w.limits.Pending, max(defaultPending, r.Until.Sub(w.first)+lookEvery)))
		return judgement{verdict: Pending, reason: string(r.Kind), limit: limit}
	case refusal.NotFound:
		limit := w.memory.createdAt(w.who, r).Add(min(visibleWithin, w.pending()))
		return judgement{verdict: Pending, reason: RecentWrite, limit: limit}
	}

	at, missing := w.place(ctx, l, need, state)

	// 1. A recent write explains it.
	written := w.explain(ctx, l, need, at)
	if written.match == rbac.Yes {
		return judgement{verdict: Pending, reason: RecentWrite, detail: written.detail, limit: written.at.Add(w.pending()), within: written.within}
	}
	start, graceEnd := w.first, state.first.Add(w.grace(need, state))
	if written.match == rbac.Maybe && w.limits.Grace == 0 {
		graceEnd = rbac.Later(graceEnd, written.at.Add(r.Bound(refusal.Need{})))
	}
	q := w.query(need, at)
	q.Strict, q.Since = l.strict, l.oldest(lookEvery)
	if state.granted.within != "" {
		q.At = state.granted.within
	}
	if !state.vanished.IsZero() {
		q.Since = l.oldest(lookSoon)
	}
	if born := w.birthOf(at); born != nil {
		readable, j := w.watch(ctx, l, born, need)
		if readable.IsZero() {
			return j
		}
		q.Since = rbac.Later(q.Since, born.at)
		start, graceEnd = rbac.Later(start, readable), rbac.Later(graceEnd, readable.Add(orDefault(w.limits.Grace, longGrace)))
	}

	// 2. The management group does not exist.
	if missing {
		if w.asksForGroup() && at.Equal(need.At()) {
			graceEnd = state.first
		}
		return judgement{verdict: Denied, reason: GroupMissing, detail: at.Container().Name(), limit: graceEnd, lookAgain: time.Now().Add(lookSoon)}
	}

	j := w.unexplained(need, start)
	if r.Kind != refusal.RBAC || need.Action == "" || at == "" || !l.ours {
		return j
	}
	evidence := w.Evidence.Grants(ctx, q)
	w.memory.overlayRoles(w.who, &evidence)
	found := evidence.Find(q.Action)
	j.at, j.lookAgain = at, evidence.Read.Add(lookEvery)
	if found.Match != rbac.No {
		w.sight(evidence, need)
		w.memory.noteSighting(w.who, q, found.Scope, evidence.Read)
	}
	switch age := time.Since(found.Newest); {
	// 3. A recent grant allows it.
	case found.Match == rbac.Yes && age < w.recently() && age > -clockSkew:
		j.verdict, j.reason, j.limit = Pending, RecentGrant, found.Newest.Add(w.pending())
		j.detail = found.Role + " on " + found.Scope.Label()
		if q.At.Contains(found.Scope) {
			j.within = found.Scope
		}
		state.granted = j

	// 4. No grant allows it.
	case found.Match == rbac.No && evidence.Complete:
		if state.sighted = state.sighted || w.memory.wasSighted(w.who, q); state.sighted {
			state.vanished = cmp.Or(state.vanished, evidence.Read)
			believed := earlier(state.vanished.Add(vanishedFor), w.first.Add(w.recently())) // or a grant that comes and goes never ends
			graceEnd, j.lookAgain = rbac.Later(graceEnd, believed), evidence.Read.Add(lookSoon)
		}
		j.verdict, j.reason, j.limit = Denied, NoGrant, graceEnd

	// 5. Anything else.
	case found.Match == rbac.Yes:
		j.reason, j.detail = OldGrant, found.Role+" on "+found.Scope.Label()
		if state.granted.reason == "" {
			state.granted = j
		}
		j.limit = rbac.Later(j.limit, state.granted.limit)
	case found.Match == rbac.Maybe:
		j.reason = string(refusal.Unverifiable)
	case state.granted.reason != "":
		return state.granted // failing to read is no news
	default:
		j.reason, j.detail = Unreadable, unreadable(evidence.Err)
		if refusal.Transient(evidence.Err) || state.unsure {
			j.lookAgain = time.Now().Add(lookSoon)
		}
	}
	return j
}

func (w *waiter) query(need refusal.Need, at scope.Scope) rbac.Query {
	q := rbac.Query{Principal: w.principal(), Scope: at, At: at.Container(), Action: actionOf(need)}
	if need.Data {
		q.At = at.Resource()
	}
	if !w.call.Callers {
		q.At = at // a probe has listed here already, and shares its list with nobody
	}
	return q
}

// unexplained is the judgement without evidence.
func (w *waiter) unexplained(need refusal.Need, start time.Time) judgement {
	return judgement{verdict: Unknown, reason: string(w.refusal.Kind), need: need, limit: w.unknownLimit(need, start)}
}
