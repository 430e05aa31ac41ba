package pim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/report"
	"github.com/azsettle/azsettle/internal/wait"
)

// service is what differs between Microsoft Graph and Azure Resource Manager.
type service interface {
	// assignments returns a function that reads the next page of ref's list.
	assignments(ref Ref) func(context.Context) (rows []assignment, more bool, err error)
	// rules reads the rules of the named policy.
	rules(ctx context.Context, ref Ref, policy string) ([]object, error)
	// write replaces one rule of the named policy.
	write(ctx context.Context, ref Ref, policy string, e edit) error
	// id returns the named policy's ID.
	id(ref Ref, policy string) string
	// name tells the services apart.
	name() string
}

// assignment is a listed row, which ties a role to its policy.
type assignment struct {
	ref    Ref
	policy string   // the name that addresses the policy in a URL
	rules  []object // empty if the row came without them
	// effective means that rules may hold inherited values. They are right to
	// show, but writing them back would copy those into the policy.
	effective bool
}

// snapshot is a policy as one read found it.
type snapshot struct {
	name  string
	rules ruleSet
}

// target is one role's policy at its service.
type target struct {
	service
	ref    Ref
	engine *wait.Engine
}

// A name from a response goes into a URL.
var policyName = regexp.MustCompile(`^[\w-]{1,200}$`)

// get reads the policy for Client.Get, in one request if the list brings suitable rules.
func (t target) get(ctx context.Context) (snapshot, error) {
	ctx = t.inLine(ctx, false)
	row, err := t.find(ctx)
	if err != nil {
		return snapshot{}, err
	}
	// Only the policy's own rules can be held against what was written to them.
	seen, err := t.rulesOf(ctx, row, row.effective && len(t.recentlyWritten()) > 0)
	if err != nil {
		return snapshot{}, err
	}
	for id := range t.observe(seen.rules) {
		return snapshot{}, t.lacks(id)
	}
	return seen, nil
}

// rulesOf returns a listed policy. byID reads its rules at its ID even if the list has brought them.
func (t target) rulesOf(ctx context.Context, row assignment, byID bool) (snapshot, error) {
	if !policyName.MatchString(row.policy) {
		return snapshot{}, fmt.Errorf("the service gave a malformed policy ID, %.200q", row.policy)
	}
	if len(row.rules) > 0 && !byID {
		return snapshot{row.policy, newRuleSet(row.rules)}, nil
	}
	rules, err := t.rules(ctx, t.ref, row.policy)
	switch {
	case isStale(err):
		return snapshot{}, t.stale(summary(err))
	case err != nil:
		return snapshot{}, err
	case len(rules) == 0:
		return snapshot{}, fmt.Errorf("the service gave no rules for policy %s", row.policy)
	}
	return snapshot{row.policy, newRuleSet(rules)}, nil
}

// find checks the scope and role of every row, because filters have been
// ignored, and a new group's list has held only the other role.
func (t target) find(ctx context.Context) (assignment, error) {
	next := t.assignments(t.ref)
	for range client.MaxPages {
		rows, more, err := next(ctx)
		switch {
		case refusal.HasCode(err, staleCode): // it has come for a group that was being onboarded, and for roles that exist
			return assignment{}, t.stale(summary(err))
		case refusal.Status(err) == http.StatusNotFound && codeOf(err) == "":
			return assignment{}, errNoList // it is a proxy's, and says nothing of the policy
		case refusal.Status(err) == http.StatusNotFound:
			return assignment{}, t.notKnown(err)
		case err != nil:
			return assignment{}, err
		}
		for _, row := range rows {
			if row.ref.Equal(t.ref) {
				return row, nil
			}
			if row.ref.Validate() != nil {
				return assignment{}, errors.New("the service listed a policy without a role that can be read")
			}
		}
		if !more {
			return assignment{}, t.notKnown(nil)
		}
	}
	return assignment{}, fmt.Errorf("the list of policies has more than %d pages", client.MaxPages)
}

const staleCode = "RoleSettingNotFound"

// isStale reports whether a request to a policy that was just listed did not
// find it: its ID has changed, or replicas disagree. The code has come with 400 too.
func isStale(err error) bool {
	return refusal.Status(err) == http.StatusNotFound || refusal.HasCode(err, staleCode)
}

// notKnown asks the wait loop to try again, for a policy that is not listed.
func (t target) notKnown(cause error) error {
	if t.journal().Exists() {
		return t.stale("a replica does not know the policy yet")
	}
	return &refusal.Refusal{Reason: reason.NotKnownToPIM, Needs: []refusal.Need{{Scope: t.ref.String()}}, Err: cause}
}

// stale asks the wait loop to try again, for a policy whose reads are behind.
// It wraps no 404, or waitfor.IsNotFound would say that the policy is gone.
func (t target) stale(detail string) error {
	return &refusal.Refusal{Reason: reason.StalePolicy, Needs: []refusal.Need{{Scope: t.ref.String()}}, Detail: detail}
}

// lacks asks the wait loop to try again, for a read that lacks an earlier write of a rule.
func (t target) lacks(rule string) error {
	return t.stale("the last write of " + rule + " does not show")
}

// busy asks the wait loop to try again, once other updates have made way.
func (t target) busy() error {
	return &refusal.Refusal{Reason: reason.ConcurrentWrite, Needs: []refusal.Need{{Scope: t.ref.String()}}}
}

// errNoList is an answer without its list, which would pass for an empty one and so for a policy that does not exist.
const errNoList = refusal.Fault("the service's answer holds no list")

// summary gives the status and code of the response behind err.
func summary(err error) string {
	return fmt.Sprintf("last answer %d %s", refusal.Status(err), report.Code(codeOf(err)))
}

func codeOf(err error) string {
	answer, _ := errors.AsType[*azcore.ResponseError](err)
	if answer.RawResponse != nil {
		answer = refusal.AsError(answer.RawResponse) // azcore does not find every service's code
	}
	return answer.ErrorCode
}

func isNotKnown(err error) bool {
	r, ok := errors.AsType[*refusal.Refusal](err)
	return ok && r.Reason == reason.NotKnownToPIM
}

func (t target) policy(s snapshot) Policy {
	return Policy{Ref: t.ref, ID: t.id(t.ref, s.name), Settings: s.rules.settings()}
}
