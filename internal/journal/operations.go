package journal

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// longestOperation is how long a poll is taken to belong to the last write that gave its URL.
const longestOperation = 3 * time.Hour

// observePoll reports whether a read polls an operation, and learns from it. Another process may have begun it.
func (x exchange) observePoll() bool {
	// Some services give the resource's own URL as its Location.
	if started, known := x.journal.Latest(x.who, Started, x.subject, longestOperation); known && !started.ID.Equal(x.id) {
		x.add(x.subject, Write{Effect: Started, ID: started.ID}) // its limit counts from the last poll
		x.observeOperation(started.ID)
		return true
	}
	if x.id.Is(aliases) {
		x.observeOperation(x.id) // an alias is its own status
		return false
	}
	if !x.isPoll() {
		return false
	}
	group := refusal.PolledGroup(x.req)
	if group != "" && x.status() != http.StatusNotFound {
		x.add(x.subject, Write{Effect: Started, ID: group})
		x.addScopeOnce(group)
	}
	x.observeOperation(group)
	return true
}

// observeOperation follows the operation that writes target, which may be unknown.
func (x exchange) observeOperation(target scope.Scope) {
	switch {
	case x.resp == nil:
	case x.status() >= http.StatusBadRequest && target != "" && failedPoll(x.resp):
		x.undoOnly(target)
	case x.status() < http.StatusMultipleChoices:
		onBody(x.resp, func(s refusal.OperationStatus) { x.observeStatus(target, s) })
	}
}

// failedPoll reports whether a poll's error is the operation's own. A refused or throttled poll says nothing of that.
func failedPoll(resp *http.Response) bool {
	err := refusal.AsError(resp)
	if refusal.Transient(err) || slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, resp.StatusCode) {
		return false
	}
	r := refusal.FromError(err)
	return r == nil || r.Finished
}

func (x exchange) observeStatus(target scope.Scope, s refusal.OperationStatus) {
	if target.Is(aliases) && strings.EqualFold(s.Properties.ProvisioningState, "Accepted") {
		x.addScopeOnce(target)
	}
	_, newAlias := x.journal.Latest(x.who, NewScope, target.Key(), longestOperation)
	switch {
	case target.Is(aliases) && !newAlias: // a read of an old one
	case target != "" && s.Failed():
		x.undoOnly(target)
	case target.Is(aliases), s.SubscriptionLink != "":
		if id, ok := scope.TrailingGUID(cmp.Or(s.SubscriptionLink, s.Properties.SubscriptionID)); ok {
			x.addScopeOnce(scope.Scope("/subscriptions/" + id))
		}
	case target != "":
		x.create(target) // its limit counts from the end of the operation
	}
}

// addScopeOnce notes a management group or subscription that an operation creates, unless it is known to be new.
func (x exchange) addScopeOnce(id scope.Scope) {
	if _, known := x.journal.Latest(x.who, NewScope, id.Key(), longestOperation); !known {
		x.create(id)
		x.addScope(id, id)
	}
}
