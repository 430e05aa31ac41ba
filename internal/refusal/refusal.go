// Package refusal reads an answer from Azure: what kind of refusal it is, and who was refused what, where.
package refusal

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/scope"
)

// Refusal is what an answer says. A try may also return one as its error, to say "not yet" itself.
type Refusal struct {
	Kind      Kind
	Principal string // the object ID that the answer names; for SignIn, the application ID
	Needs     []Need
	Detail    string // the telling part of the message, safe to show
	Err       error  // the error that was read

	// Request is the refused request as it was sent. It is nil if there was none.
	Request *http.Request
	// Provider is the namespace of the data plane that refused, such as Microsoft.Storage.
	Provider string
	// Parent is set if a management group's PUT was refused. It is scope.Root if the PUT named no parent.
	Parent scope.Scope
	// Poll means that asking after an operation was refused; the operation goes on.
	Poll bool
	// Accepted means that the refused request reads back a write that Azure has accepted.
	Accepted bool
	// Finished means that an operation ended with this refusal. Polling again changes nothing.
	Finished bool
	// Until is when a Settling refusal ends.
	Until time.Time

	bound time.Duration
}

// Need is an action at a scope, in the service's words. Either may be missing.
type Need struct {
	Action, Scope string
	Data          bool // the action is a data action
}

// At is the valid scope that the need lies in, or none.
func (n Need) At() scope.Scope { return scope.Nearest(n.Scope) }

// Error implements error.
func (r *Refusal) Error() string { return strings.TrimSpace(string(r.Kind) + " " + r.Detail) }

// Unwrap returns the error that was read.
func (r *Refusal) Unwrap() error { return r.Err }

// FromError returns the refusal that err is or holds, or nil if it is not in the table.
func FromError(err error) *Refusal {
	if err == nil {
		return nil
	}
	if made, ok := errors.AsType[*Refusal](err); ok {
		return made
	}
	var a *answer
	if resp := Response(err); resp != nil {
		body, ok := bodyOf(resp)
		if !ok {
			return nil
		}
		a = readAnswer(resp, body)
		a.failed = Failed([]byte(strings.TrimPrefix(body, byteOrderMark)))
	} else {
		// Every credential, the command-line ones too, quotes the token endpoint's number in its error.
		text := err.Error()
		if a = (&answer{text: text, codes: signInCode.FindAllString(text, 8)}); a.codes == nil {
			return nil
		}
	}
	r := a.refusal()
	if r != nil {
		r.Err = err
	}
	return r
}

func (a *answer) refusal() *Refusal {
	if a.status == http.StatusTooManyRequests || a.status >= 500 {
		return nil // whatever it quotes, the request may have had an effect
	}
	if a.deeper {
		return nil // what was not read may say the same
	}
	matched := lookUp(a)
	if a.status == http.StatusNotFound && AsksExistence(a.req.Method) {
		matched = row{kind: NotFound}
	}
	if matched.kind == "" {
		return nil
	}
	r := &Refusal{
		Kind: matched.kind, Principal: firstGUID(principalText, a.text), Needs: statedNeeds(a.text), Detail: detail(a.text),
		Request: a.req, Provider: matched.provider, bound: matched.bound,
	}
	if r.Kind == SignIn {
		r.Principal = firstGUID(applicationText, a.text)
	}
	if a.req == nil {
		return r
	}
	if r.Kind.AboutAccess() && usesKey(a.req) {
		return nil
	}
	if r.Needs == nil && a.hasCode("AuthorizationFailed") {
		principal, needs := localised(a.text)
		r.Principal, r.Needs = cmp.Or(r.Principal, principal), needs
	}
	a.complete(r, matched.action)
	return r
}

// complete adds what the request tells and the message does not.
func (a *answer) complete(r *Refusal, action string) {
	if r.Needs == nil {
		r.Needs = []Need{{}}
	}
	target := scope.Nearest(a.req.URL.Path)
	switch {
	case a.hasCode("SubscriptionNotFound"):
		target = target.Subscription()
	case a.hasCode("ManagementGroupNotFound"):
		target = target.Container()
	case r.Kind == NotFound && target != "":
		target = scope.Scope(strings.TrimRight(a.req.URL.Path, "/")) // exactly what was asked for
	}
	for i := range r.Needs {
		need := &r.Needs[i]
		need.Action, need.Scope, need.Data = cmp.Or(need.Action, action), cmp.Or(need.Scope, string(target)), r.Provider != ""
	}

	// A poll is refused for want of a read. Any other error in its answer is the operation's own.
	first := strings.ToLower(r.Needs[0].Action)
	poll := IsPoll(a.req)
	r.Poll = poll && !a.failed && a.status >= 400 && r.Kind == RBAC && (first == "" || strings.HasSuffix(first, "/read"))
	r.Finished = a.status < 400 || a.failed || poll && !r.Poll
	if group := polledGroup(a.req); r.Poll && group != "" {
		r.Needs, r.Accepted = []Need{{Action: groupRead, Scope: string(group)}}, true
	}
	if r.Kind == RBAC && r.Needs[0].At().Equal(target) {
		r.Parent = requestedParent(a.req)
	}
}
