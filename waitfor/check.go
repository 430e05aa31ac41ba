package waitfor

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/parallel"
	"github.com/azsettle/azsettle/internal/rbac"
)

// Report sorts the actions of an Access, each in the caller's order and spelling.
type Report struct {
	// Allowed actions have an unconditional grant, and no deny assignment that could be read blocks them.
	Allowed []string
	// Missing actions have no grant, or are blocked by a deny assignment.
	Missing []string
	// Unverified actions rest on a condition, on evidence that could not be read, or on a grant that
	// Azure does not show everywhere yet.
	Unverified []string
}

// Check reports what a principal may do now. It never waits. If any action is missing it returns the
// whole Report and ErrDenied; unverified actions alone are no error.
func Check(ctx context.Context, cred azcore.TokenCredential, a Access, o *Options) (_ Report, err error) {
	q, err := newInquiry(cred, a, o)
	if err != nil {
		return Report{}, err
	}
	ctx, end := q.Span(ctx, "waitfor.Check")
	defer func() { end(err) }()
	if err := q.identify(ctx); err != nil {
		return Report{}, err
	}

	var listed, grants rbac.Evidence
	var denials rbac.Denials
	denialsErr := parallel.All(ctx, func(ctx context.Context) (err error) {
		grants = q.Reader.Grants(ctx, rbac.Query{Principal: q.principal, Scope: q.scope})
		denials, err = q.Reader.Denials(ctx, q.principal, q.scope, grants)
		return err
	}, func(ctx context.Context) error {
		if q.caller {
			listed = q.Reader.Permissions(ctx, q.scope)
		}
		return nil
	})
	if err := cmp.Or(ctx.Err(), stopsInquiry(grants.Err), stopsInquiry(listed.Err)); err != nil {
		return Report{}, err
	}
	noGroup := false
	if group := q.scope.Container(); group.IsGroup() && !grants.Complete {
		name, _, err := q.Reader.GroupName(ctx, group, rbac.Freshness{})
		noGroup = err == nil && name.Missing
	}

	var report Report
	var denied *Error
	granted, shown := grants.Index(), listed.Index()
	for _, action := range q.actions {
		match := allowed(granted.For(action), shown.For(action), action, q.scope.Subscription() != "")
		blocked, name := denials.Blocks(action)
		switch {
		case match == rbac.Yes && blocked == rbac.No && transient(denialsErr) == nil:
			report.Allowed = append(report.Allowed, action.Name)
			continue
		case match != rbac.No && blocked != rbac.Yes && !noGroup:
			report.Unverified = append(report.Unverified, action.Name)
			continue
		}
		if report.Missing = append(report.Missing, action.Name); denied != nil {
			continue
		}
		denied = &Error{
			Verdict: Denied, Reason: ReasonNoGrant, Attempts: 1,
			PrincipalID: q.principal, Action: action.Name, DataAction: action.Data, Scope: string(q.scope),
		}
		if noGroup {
			denied.Reason = ReasonGroupNotFound
		} else if blocked == rbac.Yes {
			denied.Reason, denied.Detail = ReasonDenyAssignment, "deny assignment "+name
		} else if role := q.Reader.Eligible(ctx, q.principal, q.scope, action); role != "" {
			denied.Reason, denied.Detail = ReasonNotActivated, "eligible for "+role
		}
	}
	if denied == nil {
		return report, nil
	}
	if others := report.Missing[1:]; len(others) > 0 {
		denied.Detail = strings.TrimPrefix(denied.Detail+"; also missing: "+strings.Join(others, ", "), "; ")
	}
	return report, denied
}

// allowed joins what the assignments say with what the permissions API says. Where they disagree, a
// change is on its way. Only where that API is specified does its silence alone mean no.
func allowed(grants, listed rbac.Evidence, action rbac.Action, specified bool) rbac.Match {
	granted, shown := grants.Find(action).Match, listed.Find(action).Match
	// Assignments that may not be read leave it to the permissions API. Those that were only not read do not.
	unreadable := !grants.Complete && transient(grants.Err) == nil && !errors.Is(grants.Err, client.ErrTooManyPages)
	switch {
	case granted == rbac.Maybe:
		return rbac.Maybe
	case granted == rbac.Yes && (shown == rbac.Yes || !listed.Complete):
		return rbac.Yes
	case granted == rbac.No && shown == rbac.Yes && unreadable:
		return rbac.Yes
	case granted == rbac.No && shown == rbac.No && (grants.Complete || listed.Complete && specified && unreadable):
		return rbac.No
	}
	return rbac.Maybe
}
