package waitfor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/wait"
)

// Permission waits until a principal can do every action of a.
//
// Result.Observed is true only if each action is a read that the caller made and Azure let through.
// Otherwise access is inferred, from the first of these that applies:
//
//   - a read passes that only the same role allows;
//   - the permissions API shows the action, having lacked it after the grant was made. That API may run ahead
//     of enforcement, so its word counts only once it has been seen to lag, or if assignments may not be read;
//   - the grant is Limits.Settle old. This is all there is for another principal.
//
// For a vault, keyvault.WaitForAccess is quicker and surer.
func Permission(ctx context.Context, cred azcore.TokenCredential, a Access, o *Options) (Result, error) {
	q, err := newInquiry(cred, a, o)
	if err != nil {
		return Result{}, err
	}
	p := &permissionWait{inquiry: q, reads: readsAt(q.scope)}
	r, err := q.Run(ctx, wait.Call{Name: "waitfor.Permission", Subject: p.subject(p.scope), Profile: wait.ProbeProfile, Try: p.try})
	return Result{Waited: r.Waited, Attempts: r.Attempts, Observed: err == nil && p.observed}, err
}

// Data planes have caches of their own, most of which take less than this. The permissions API speaks for
// them only if it has lagged longer.
const dataPlaneLag = 2 * time.Minute

type permissionWait struct {
	*inquiry
	reads    []read
	tried    bool
	observed bool
	settling wait.Settling

	firstUnlisted, unlisted time.Time // when the permissions API first and last lacked an action
}

// subject names the access that is waited for, at a scope.
func (p *permissionWait) subject(at scope.Scope) string {
	return strings.ToLower(fmt.Sprintln(p.principal, at, p.actions))
}

func (p *permissionWait) try(ctx context.Context) wait.Outcome {
	defer func() { p.tried = true }()
	var probes probeSet
	if err := p.chooseProbes(ctx, &probes); err != nil || probes.all == nil {
		return wait.Probed(err)
	}
	probe := wait.All(probes.all...)
	if err := probe(ctx); err != nil {
		return wait.Probed(err)
	}
	// Another wait's probes confirm ours only if they ask the same.
	return wait.Outcome{Confirm: &wait.Confirmation{Probe: probe, Of: fmt.Sprint(p.subject(p.grantedAt(ctx)), probes.names)}}
}

// A probeSet is the probes of one try, each named by what it asks.
type probeSet struct {
	names []string
	all   []wait.Probe
}

func (s *probeSet) add(name string, probe wait.Probe) {
	if !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
		s.all = append(s.all, probe)
	}
}

// grantedAt returns the scope of the one assignment that allows every action, or else the wait's own. Replicas learn of
// an assignment for all its scopes in one subscription at once, so the waits at those can share their confirmation.
func (p *permissionWait) grantedAt(ctx context.Context) scope.Scope {
	if p.observed && !p.tried {
		return p.scope // no evidence has been read, and it is not worth a request
	}
	// An older list may have been refused for the very lag that has just ended.
	grants := p.Reader.Grants(ctx, rbac.Query{Principal: p.principal, Scope: p.scope, Freshness: rbac.Freshness{MaxAge: 2 * time.Second, Optional: true}})
	first := grants.Find(p.actions[0])
	for _, action := range p.actions {
		found := grants.Find(action)
		if found.Match != rbac.Yes || found.Scope != first.Scope || !found.Oldest.Equal(found.Newest) {
			return p.scope
		}
	}
	if first.Scope.Subscription() == "" {
		return cmp.Or(p.scope.Subscription(), p.scope)
	}
	return first.Scope
}

// chooseProbes adds the probes that can show the access, or returns a refusal if the records rule it out.
func (p *permissionWait) chooseProbes(ctx context.Context, probes *probeSet) error {
	if err := p.identify(ctx); err != nil {
		return err
	}
	var inferred []rbac.Action
	for _, action := range p.actions {
		if i := slices.IndexFunc(p.reads, func(r read) bool { return r.isFor(action) }); i >= 0 && p.caller {
			probes.add(p.reads[i].action.Name, p.probe(p.reads[i], action))
		} else {
			inferred = append(inferred, action)
		}
	}
	p.observed = inferred == nil
	if p.observed {
		return nil
	}
	return p.infer(ctx, inferred, probes)
}

// infer returns a refusal unless the records show every action, and adds the probes that can bear them out.
func (p *permissionWait) infer(ctx context.Context, actions []rbac.Action, probes *probeSet) error {
	var listed rbac.Evidence
	if p.caller {
		var err error
		if listed, err = p.askPermissions(ctx, actions); err != nil {
			return p.noteUnlisted(err)
		}
		if listed.Complete {
			probes.add("permissions", func(ctx context.Context) error { _, err := p.askPermissions(ctx, actions); return err })
		}
	}
	grants := p.Reader.Grants(ctx, rbac.Query{Principal: p.principal, Scope: p.scope})
	if err := stopsInquiry(grants.Err); err != nil {
		return err
	}
	if missing := p.lacking(grants, actions); missing != nil && !listed.Complete {
		// With no role at all, the question itself may be refused.
		if refused := refusal.FromError(listed.Err); refused != nil {
			missing = &refusal.Refusal{Reason: missing.Reason, Needs: missing.Needs, Principal: cmp.Or(p.principal, refused.Principal), Err: listed.Err}
		}
		return p.noteUnlisted(missing)
	}
	denials, err := p.Reader.Denials(ctx, p.principal, p.scope, grants)
	if err := stopsInquiry(err); err != nil {
		return err
	}
	if fault := cmp.Or(transient(grants.Err), transient(err)); fault != nil {
		return &refusal.Refusal{Reason: reason.Unavailable, Err: fault}
	}

	var youngest rbac.Action
	var granted time.Time
	for _, action := range actions {
		found := grants.Find(action)
		blocked, name := denials.Blocks(action)
		switch {
		case blocked == rbac.Yes:
			return p.refuse(reason.DenyAssignment, "deny assignment "+name, action)
		case blocked == rbac.Maybe:
			return p.refuse(reason.Unverifiable, "deny assignment "+name, action)
		case found.Match == rbac.Maybe:
			return p.refuse(reason.Unverifiable, "", action)
		}
		standIn := slices.IndexFunc(p.reads, func(r read) bool {
			return p.caller && !action.Data && (listed.Proves([]rbac.Action{r.action}, action) || grants.Proves([]rbac.Action{r.action}, action))
		})
		if standIn >= 0 {
			probes.add(p.reads[standIn].action.Name, p.probe(p.reads[standIn], action))
		}
		if since := p.unsettledSince(action, found, grants, listed); standIn < 0 && since.After(granted) {
			youngest, granted = action, since
		}
	}
	if granted.IsZero() {
		return nil
	}
	return p.settling.Check(p.Limits(ctx), p.principal, wait.NeedOf(youngest, p.scope), granted)
}

func (p *permissionWait) noteUnlisted(err error) error {
	if refusal.FromError(err) != nil {
		p.firstUnlisted = cmp.Or(p.firstUnlisted, time.Now())
		p.unlisted = time.Now()
	}
	return err
}

// unsettledSince returns the time from which an action has to settle, or none if the permissions API's word will do.
func (p *permissionWait) unsettledSince(action rbac.Action, found rbac.Finding, grants, listed rbac.Evidence) time.Time {
	granted, latest := found.Oldest, found.Oldest
	switch {
	case found.Match != rbac.No:
	case grants.Complete: // the API shows a grant that is too new to be listed
		return time.Now()
	default: // the grant cannot be read. It was probably made before we began, and surely before the API showed it
		granted, latest = p.firstUnlisted, p.unlisted
	}
	var telling time.Duration
	if action.Data {
		telling = dataPlaneLag
	}
	if listed.Complete && p.unlisted.Sub(granted) >= telling {
		return time.Time{}
	}
	return latest
}

// askPermissions returns a refusal if the permissions API answers and lacks one of the actions.
func (p *permissionWait) askPermissions(ctx context.Context, actions []rbac.Action) (rbac.Evidence, error) {
	listed := p.Reader.Permissions(ctx, p.scope)
	if err := cmp.Or(stopsInquiry(listed.Err), transient(listed.Err)); err != nil {
		return listed, err
	}
	if missing := p.lacking(listed, actions); missing != nil && listed.Complete {
		return listed, missing
	}
	return listed, nil
}

// lacking returns a refusal of the actions that the evidence does not show, if there are any.
func (p *permissionWait) lacking(e rbac.Evidence, actions []rbac.Action) *refusal.Refusal {
	missing := slices.DeleteFunc(slices.Clone(actions), func(a rbac.Action) bool { return e.Find(a).Match != rbac.No })
	if len(missing) == 0 {
		return nil
	}
	return &refusal.Refusal{Reason: reason.AccessRefused, Principal: p.principal, Needs: p.needs(missing...), Err: e.Err}
}

func (q *inquiry) refuse(why reason.Reason, detail string, action rbac.Action) *refusal.Refusal {
	return &refusal.Refusal{Reason: why, Principal: q.principal, Detail: detail, Needs: q.needs(action)}
}

func (q *inquiry) needs(actions ...rbac.Action) (needs []refusal.Need) {
	for _, action := range actions {
		needs = append(needs, wait.NeedOf(action, q.scope))
	}
	return needs
}

// stopsInquiry returns err if it is about the whole question, not only about reading evidence.
func stopsInquiry(err error) error {
	r := refusal.FromError(err)
	switch {
	case r != nil && r.Reason == reason.WrongTenant:
	case refusal.HasCode(err, "SubscriptionNotFound"):
	case client.IsCallersFailure(err):
	default:
		return nil
	}
	return err
}

func transient(err error) error {
	if refusal.Transient(err) {
		return err
	}
	return nil
}
