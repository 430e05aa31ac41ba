package journal

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// says is the test for a write that every answer with one of the reasons contradicts.
func says(reasons ...reason.Reason) func(Answer, Write) bool {
	return func(a Answer, _ Write) bool { return slices.Contains(reasons, a.Refusal.Reason) }
}

// A roleRecord is a role definition or assignment.
type roleRecord struct {
	Properties struct{ RoleName, RoleDefinitionID string }
}

func (r roleRecord) nameSubject() string {
	return "/rolenames/" + strings.ToLower(r.Properties.RoleName)
}

func freed(x exchange) {
	if x.resp == nil {
		return
	}
	// A restore's path does not name its item.
	anyRestore := itemSubject(x.req, refusal.Item{Collection: x.item.Collection, Name: "restore"})
	var deleted roleRecord
	switch {
	case x.purgesVault():
		x.free(vaultSubject(path.Base(x.subject)))
	case x.purgesItem():
		x.free(x.liveItem())
		x.free(anyRestore)
	case x.item.Verb == "recover":
		x.free(x.liveItem())
	case x.setsItem():
		x.journal.end(x.who, Freed, thingOf(x.writtenItem()))
		x.journal.end(x.who, Freed, x.subject)
	case x.is(http.MethodDelete) && x.id.Is(roleDefinitions):
		refusal.DecodeResponse(x.resp, &deleted)
		x.free(deleted.nameSubject())
	case x.is(http.MethodDelete) && x.id.Is(roleAssignments):
		refusal.DecodeResponse(x.resp, &deleted)
		if role, ok := scope.TrailingGUID(deleted.Properties.RoleDefinitionID); ok {
			x.free(definitionID(role))
		}
	case x.is(http.MethodPut) && x.id.Is(roleDefinitions):
		var sent roleRecord
		refusal.DecodeRequest(x.req, &sent)
		x.journal.end(x.who, Freed, sent.nameSubject())
	}
}

func (x exchange) free(subject string) { x.add(subject, Write{Effect: Freed, ID: subject}) }

func thingsInUse(a Answer) []string {
	r, id := a.Refusal, scope.Scope(requestSubject(a))
	var sent roleRecord
	switch {
	case r.Reason != reason.InUse && r.Reason != reason.Transition:
		return nil
	case len(r.Names) > 0:
		return []string{subjectOf(r.Request, r.Names[0])}
	case id.Is(scope.Vaults):
		return []string{vaultSubject(id.Name())}
	case id.Is(roleDefinitions) && r.Request.Method == http.MethodPut && refusal.DecodeRequest(r.Request, &sent):
		return []string{sent.nameSubject()}
	}
	return []string{thingOf(string(id))}
}

func unlocked(x exchange) {
	if !x.id.Is(locks) {
		return
	}
	locked := x.id.Parent().Key()
	switch x.req.Method {
	case http.MethodDelete:
		x.add(locked, Write{Effect: Unlocked, ID: x.subject, lasting: true})
	case http.MethodPut:
		x.journal.end(x.who, Unlocked, locked)
	}
}

// blamed returns the locked scopes or policy assignments that an answer names. Without any, it may be one at any scope
// around the request.
func blamed(a Answer) []string {
	var subjects []string
	for _, name := range a.Refusal.Names {
		subjects = append(subjects, strings.ToLower(scope.Tidy(name)))
	}
	for s := a.Scope; s != "" && len(a.Refusal.Names) == 0; s = s.Parent() {
		subjects = append(subjects, s.Key())
	}
	return subjects
}

func exempted(x exchange) {
	var lifted string
	switch {
	case x.is(http.MethodPut) && x.id.Is(policyAssignments):
		x.journal.endWithin(x.who, Exempted, x.id)
	case x.is(http.MethodDelete) && x.id.Is(policyAssignments):
		lifted = x.subject
	case x.is(http.MethodPut) && x.id.Is(policyExemptions):
		var sent struct {
			Properties struct{ PolicyAssignmentID string }
		}
		refusal.DecodeRequest(x.req, &sent)
		lifted = strings.ToLower(scope.Tidy(sent.Properties.PolicyAssignmentID))
	}
	if lifted != "" {
		w := Write{Effect: Exempted, ID: x.subject, lasting: x.is(http.MethodDelete)}
		x.add(lifted, w)
		x.add(x.id.Parent().Key(), w)
	}
}

func enforcesLiftedPolicy(a Answer, w Write) bool {
	// Paths do not show what a management group holds, nor what a deployment writes.
	at := scope.Scope(w.ID).Parent()
	deploysAround := a.Scope.Is(deployments) && a.Scope.Parent().Contains(at)
	return a.Refusal.Reason == reason.AzurePolicy && (at.Contains(a.Scope) || at.IsGroup() || deploysAround)
}

func registered(x exchange) {
	subscription, provider := x.target.Subscription(), parentOf(x.subject)
	if x.req.Method != http.MethodPost || subscription == "" || parentOf(provider) != string(subscription)+"/providers" {
		return
	}
	switch path.Base(x.subject) {
	case "register":
		x.add(string(subscription), Write{Effect: Registered, ID: provider})
	case "unregister":
		x.undoOnly(provider)
	}
}

func subscription(a Answer) []string { return []string{a.Scope.Subscription().Key()} }

// missesProvider takes any registration for a conflict that names no provider: one provider may be speaking for another.
func missesProvider(a Answer, w Write) bool {
	names := a.Refusal.Names
	isRegistered := func(name string) bool { return strings.EqualFold(name, path.Base(w.ID)) }
	return a.Refusal.Reason == reason.NotRegistered && (len(names) == 0 || slices.ContainsFunc(names, isRegistered))
}
