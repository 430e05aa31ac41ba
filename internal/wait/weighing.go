package wait

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azsettle/azsettle/internal/azsdk"
	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/evidence"
	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/verdict"
)

const (
	readTimeout     = 10 * time.Second
	eligibleTimeout = 2 * time.Second
)

// A weighing takes a call's last refusal to the evidence, and the evidence to a verdict.
type weighing struct {
	*run
	memory memory

	refused    refusedTry     // zero until there is a refusal
	cases      []verdict.Case // one for each of its needs
	verdict    verdict.Verdict
	staleToken string // a refused token that has been replaced
	passed     bool   // see verdict.Case
}

func (w *weighing) begun() bool { return w.refused.Refusal != nil }

// setRefusal takes in a new refusal. One that says the same as the last keeps that one's evidence.
func (w *weighing) setRefusal(r *refusal.Refusal) {
	if len(r.Needs) == 0 {
		r = r.Restated(r.Reason, refusal.Need{})
	}
	previous := w.refused
	w.refused = refusedTry{Refusal: r, who: w.Azure.Caller(), route: w.namedRoute(), at: time.Now(), first: previous.first}
	if r.Request != nil {
		w.refused.who = w.Azure.IdentityOf(r.Request)
	}
	if r.Request != nil && w.call.Subject == "" {
		w.refused.route = journal.RouteOf(w.refused.who, r.Request)
	}
	if previous.Refusal == nil {
		w.refused.first = w.settings.firstRefusal()
	}
	if previous.sameAs(r) {
		return
	}
	w.memory.save(previous, w.cases)
	w.cases = w.memory.cases(w.refused, previous.Refusal == nil)
	w.verdict = verdict.Verdict{Need: r.Needs[0]}
}

// decide brings the verdict up to date.
func (w *weighing) decide(now time.Time) {
	w.verdict = w.decideCase(now, &w.cases[0])
	for i := 1; i < len(w.cases); i++ {
		w.verdict = verdict.Combine(w.verdict, w.decideCase(now, &w.cases[i]))
	}
}

func (w *weighing) decideCase(now time.Time, c *verdict.Case) (v verdict.Verdict) {
	c.Refusal = w.refused.Refusal
	c.StaleToken = w.staleToken != "" && w.staleToken == w.refused.token()
	c.Passed = w.passed
	v, c.History = verdict.Decide(now, *c)
	return v
}

// read renews the token, and gathers the evidence that is due. It reports whether there was any.
func (w *weighing) read(caller context.Context, deadline time.Time) (gathered bool) {
	ctx, cancel := evidenceContext(caller, clock.Earlier(time.Now().Add(readTimeout), deadline))
	defer cancel()
	w.renew(ctx)
	for i := range w.cases {
		c, now := &w.cases[i], time.Now()
		due := w.decideCase(now, c)
		if due.ReadAt.After(now) {
			continue
		}
		facts := w.Gather(ctx, evidence.Question{Answer: w.answer(c.Need), Action: actionOf(c.Need), Changes: w.settings.changes, Freshness: due.Read})
		if caller.Err() != nil {
			break // a read that was cut short has found nothing
		}
		c.Facts = facts
		gathered = true
		if w.decideCase(time.Now(), c).Final {
			break
		}
	}
	return gathered
}

// renew asks for a new token, which ends some refusals. If that fails, the wait goes on with the old one.
func (w *weighing) renew(ctx context.Context) {
	r := w.refused
	if !reason.AboutAccess(r.Reason) || !w.IsOurs(ctx, w.answer(w.verdict.Need)) {
		return
	}
	old := r.token()
	if r.Request == nil && r.principal() == r.who.Object { // a probe has found the caller's records wanting
		old, _ = w.Azure.ARMToken(ctx)
	}
	if old == "" {
		return
	}
	fresh, _ := w.Azure.Tokens.Renew(client.Bypass(ctx), old)
	if fresh == "" || fresh == old {
		return
	}
	w.staleToken = cmp.Or(w.staleToken, old)
	if w.call.Renewed != nil {
		w.call.Renewed(fresh)
	}
}

// nameEligibleRole adds to a denial the role that would end it, if PIM has one for the principal to activate.
func (w *weighing) nameEligibleRole(ctx context.Context, deadline time.Time) {
	if !w.verdict.Final || w.verdict.Reason != reason.NoGrant {
		return
	}
	ctx, cancel := evidenceContext(ctx, clock.Earlier(time.Now().Add(eligibleTimeout), deadline))
	defer cancel()
	denied := w.cases[slices.IndexFunc(w.cases, func(c verdict.Case) bool { return c.Need == w.verdict.Need })]
	if role := w.Reader.Eligible(ctx, w.refused.principal(), denied.Facts.Scope, actionOf(denied.Need)); role != "" {
		w.verdict.Reason, w.verdict.Detail = reason.NotActivated, "eligible for "+role
	}
}

// readsBack reports whether the refused request reads something that the program has written.
func (w *weighing) readsBack() bool {
	return w.verdict.Reason != reason.GroupNotFound && w.Journal.ReadsBack(w.answer(w.verdict.Need))
}

// answer puts one need of the refusal to the journal.
func (w *weighing) answer(need refusal.Need) journal.Answer {
	r := w.refused
	return journal.Answer{
		Refusal: r.Refusal, Who: r.who, Route: r.route, Principal: r.principal(), Scope: need.At(),
		Since: r.first, Pending: w.settings.limits.Recently(),
	}
}

// evidenceContext keeps what the caller attached for its own request off ours.
func evidenceContext(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	ctx = policy.WithHTTPHeader(azsdk.Concurrent(client.Once(ctx, readTimeout)), http.Header{})
	return context.WithDeadline(ctx, deadline)
}

func actionOf(need refusal.Need) rbac.Action { return rbac.Action{Name: need.Action, Data: need.Data} }
