package waitfor

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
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
	r, err := q.Run(ctx, wait.Call{Name: "waitfor.Permission", Try: p.try, ReadOnly: true})
	return Result{Waited: r.Waited, Attempts: r.Attempts, Observed: err == nil && p.observed}, err
}

// Data planes have caches of their own, most of which take less than this. The permissions API speaks for
// them only if it has lagged longer.
const dataPlaneLag = 2 * time.Minute

type permissionWait struct {
	*inquiry
	reads    []read
	observed bool
	settling wait.Settling

	firstUnlisted, unlisted time.Time // when the permissions API first and last lacked an action
}

func (p *permissionWait) try(ctx context.Context) error {
	if err := p.identify(ctx); err != nil {
		return err
	}
	var probes []wait.Probe
	var inferred []rbac.Action
	for _, action := range p.actions {
		if i := slices.IndexFunc(p.reads, func(r read) bool { return r.isFor(action) }); i >= 0 && p.caller {
			probes = append(probes, p.probe(p.reads[i], action))
		} else {
			inferred = append(inferred, action)
		}
	}
	if p.observed = inferred == nil; !p.observed {
		more, err := p.infer(ctx, inferred)
		if probes = append(probes, more...); err != nil || probes == nil {
			return err
		}
	}
	return wait.All(probes...).Confirmed(ctx)
}

// infer returns a refusal unless the records show every action, and then the probes that can bear them out.
func (p *permissionWait) infer(ctx context.Context, actions []rbac.Action) ([]wait.Probe, error) {
	var listed rbac.Evidence
	var probes []wait.Probe
	if p.caller {
		var err error
		if listed, err = p.askPermissions(ctx, actions); err != nil {
			return nil, p.noteUnlisted(err)
		}
		if listed.Complete {
			probes = append(probes, func(ctx context.Context) error { _, err := p.askPermissions(ctx, actions); return err })
		}
	}
	grants := p.Evidence.Grants(ctx, rbac.Query{Principal: p.principal, Scope: p.scope, Since: time.Now()})
	if err := stopsInquiry(grants.Err); err != nil {
		return nil, err
	}
	if missing := p.lacking(grants, actions); missing != nil && !listed.Complete {
		// With no role at all, the question itself may be refused.
		if refused := refusal.FromError(listed.Err); refused != nil {
			missing.Request, missing.Principal, missing.Err = refused.Request, cmp.Or(missing.Principal, refused.Principal), listed.Err
		}
		return nil, p.noteUnlisted(missing)
	}
	denials, err := p.Evidence.Denials(ctx, p.principal, p.scope, grants)
	if fault := cmp.Or(transient(grants.Err), transient(err)); fault != nil {
		return nil, &refusal.Refusal{Kind: refusal.Unavailable, Err: fault}
	}

	var youngest rbac.Action
	var granted time.Time
	standIns := map[string]bool{}
	for _, action := range actions {
		found := grants.Find(action)
		blocked, name := denials.Blocks(action)
		switch {
		case blocked == rbac.Yes:
			return nil, p.refuse(refusal.DenyAssignment, "deny assignment "+name, action)
		case blocked == rbac.Maybe:
			return nil, p.refuse(refusal.Unverifiable, "deny assignment "+name, action)
		case found.Match == rbac.Maybe:
			return nil, p.refuse(refusal.Unverifiable, "", action)
		}
		standIn := slices.IndexFunc(p.reads, func(r read) bool {
			return p.caller && !action.Data && (listed.Proves([]rbac.Action{r.action}, action) || grants.Proves([]rbac.Action{r.action}, action))
		})
		if standIn >= 0 && !standIns[p.reads[standIn].path] {
			standIns[p.reads[standIn].path], probes = true, append(probes, p.probe(p.reads[standIn], action))
		}
		if since := p.unsettledSince(action, found, grants, listed); standIn < 0 && since.After(granted) {
			youngest, granted = action, since
		}
	}
	if granted.IsZero() {
		return probes, nil
	}
	return probes, p.settling.Check(p.Limits(ctx), p.principal, wait.NeedOf(youngest, p.scope), granted)
}

func (p *permissionWait) noteUnlisted(err error) error {
	if refusal.FromError(err) != nil {
		p.firstUnlisted, p.unlisted = cmp.Or(p.firstUnlisted, time.Now()), time.Now()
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
	var resp *http.Response
	listed := p.Evidence.Permissions(policy.WithCaptureResponse(ctx, &resp), p.scope)
	if err := cmp.Or(stopsInquiry(listed.Err), transient(listed.Err)); err != nil {
		return listed, err
	}
	if missing := p.lacking(listed, actions); missing != nil && listed.Complete {
		missing.Request = client.Value(resp).Request // for its token, which a new one may put right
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
	r := p.refuse(refusal.RBAC, "", missing...)
	r.Err = e.Err
	return r
}

func (q *inquiry) refuse(kind refusal.Kind, detail string, actions ...rbac.Action) *refusal.Refusal {
	r := &refusal.Refusal{Kind: kind, Principal: q.principal, Detail: detail}
	for _, action := range actions {
		r.Needs = append(r.Needs, wait.NeedOf(action, q.scope))
	}
	return r
}

// stopsInquiry returns err if it is about the whole question, not only about reading evidence.
func stopsInquiry(err error) error {
	if r := refusal.FromError(err); r != nil && r.Kind == refusal.WrongTenant || refusal.HasCode(err, "SubscriptionNotFound") {
		return err
	}
	return nil
}

func transient(err error) error {
	if refusal.Transient(err) {
		return err
	}
	return nil
}
