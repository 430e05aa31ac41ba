package journal

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/token"
)

// An Effect is one thing that a write does. A request may have several.
type Effect int

// The effects.
const (
	Created   Effect = iota // a resource or directory object was written whole
	Updated                 // a resource was patched
	Deleted                 // it was deleted, or its creation failed
	Started                 // a long-running operation began
	Posted                  // a POST may have acted, although it failed
	NewScope                // a management group or subscription was created or moved
	Assigned                // a role was assigned or activated
	Defined                 // a role definition was written
	Permitted               // a vault's access policy was written
)

// An effect is one row of the table.
type effect struct {
	limit         time.Duration // zero: the caller's limit for a pending change
	room          int           // the most writes that are kept
	changesAccess bool
	detail        string // for people, before the scope's name

	// record files the write, if the exchange has this effect.
	record func(exchange)
	// contradictedBy reports whether an answer contradicts a write that is filed under one of its subjects. Both are
	// nil for an effect that is only looked up.
	subjects       func(Answer) []string
	contradictedBy func(Answer, Write) bool
}

var effects []effect

// The rows' functions lead back to the table, so it cannot be the variable's initialiser.
func init() {
	effects = []effect{
		Created: {limit: 5 * time.Minute, room: 8192, record: created, subjects: missingThing, contradictedBy: saysMissing},
		Updated: {limit: 5 * time.Minute, room: 1024, record: updated},
		Deleted: {room: 2048, record: deleted},
		Started: {room: 2048, record: started},
		Posted:  {room: 256, record: posted},

		NewScope: {room: 1024, changesAccess: true, record: newScope, subjects: enclosingScopes, contradictedBy: refusesNewScope},
		Assigned: {room: 2048, changesAccess: true, record: assigned, subjects: principal, contradictedBy: refusesRole,
			detail: "a role was assigned on "},
		Defined: {room: 256, changesAccess: true, record: defined},
		Permitted: {room: 2048, changesAccess: true, record: permitted, subjects: principal, contradictedBy: refusesPermission,
			detail: "an access policy was set on "},
	}
}

const (
	aliases         = "Microsoft.Subscription/aliases"
	roleAssignments = "Microsoft.Authorization/roleAssignments"
	roleActivations = "Microsoft.Authorization/roleAssignmentScheduleRequests"
	roleDefinitions = "Microsoft.Authorization/roleDefinitions"
	vaults          = "Microsoft.KeyVault/vaults"
)

func created(x exchange) {
	if x.is(http.MethodPut) {
		x.create(scope.Scope(x.subject))
	}
	if isDirectory(x.req) && x.status() == http.StatusCreated {
		onBody(x.resp, func(object struct{ ID string }) {
			if id, ok := scope.GUID(object.ID); ok {
				x.create(scope.Scope(id))
			}
		})
	}
}

func missingThing(a Answer) []string {
	if named := a.Refusal.Needs[0].Scope; named != "" || a.Refusal.Request == nil {
		return []string{strings.ToLower(named)}
	}
	return []string{subjectOf(a.Refusal.Request)}
}

func saysMissing(a Answer, _ Write) bool {
	return a.Refusal.Reason == reason.NotFound || a.Refusal.Reason == reason.GroupNotFound
}

func updated(x exchange) {
	if x.is(http.MethodPatch) {
		x.add(x.subject, Write{Effect: Updated, ID: x.id})
	}
}

func deleted(x exchange) {
	switch {
	case x.is(http.MethodDelete) && x.id.Is(roleDefinitions):
		x.undo(definitionID(x.id))
	case x.is(http.MethodDelete):
		x.undo(x.id)
	case x.req.Method == http.MethodDelete && isDirectory(x.req):
		x.undo(scope.Scope(x.subject))
	}
}

// started files an operation under each path at which it can be polled.
func started(x exchange) {
	if x.resp == nil || !x.is(http.MethodPut) && !x.is(http.MethodPatch) {
		return
	}
	for _, path := range pollPaths(x.resp) {
		x.add(path, Write{Effect: Started, ID: x.id})
	}
}

func posted(x exchange) {
	if x.resp == nil && x.req.Method == http.MethodPost {
		x.add(postSubject(x.req), Write{Effect: Posted})
	}
}

// postSubject has the body's length, because different POSTs may go to one collection.
func postSubject(req *http.Request) string {
	return fmt.Sprint(client.Host(req.URL), subjectOf(req), req.ContentLength)
}

// MayRepeat reports whether req looks like a POST that has just failed, and may have acted.
func (j *Journal) MayRepeat(who token.Identity, req *http.Request) bool {
	_, found := j.Latest(who, Posted, postSubject(req), time.Minute)
	return found
}

func newScope(x exchange) {
	switch parent := x.id.Parent(); {
	case !x.is(http.MethodPut), x.id.Subscription() != "":
	case x.id.IsGroup() && x.status() != http.StatusOK: // 200: it was there already
		x.addScope(x.id, x.id)
	case parent.IsGroup() && x.id.Equal(parent+"/subscriptions/"+scope.Scope(x.id.Name())):
		x.addScope(x.id, scope.Scope("/subscriptions/"+x.id.Name()))
	case x.id.Is(aliases):
		x.addScope(x.id, x.id)
		x.observeOperation(x.id) // its answer may already name the subscription
	}
}

func enclosingScopes(a Answer) []string {
	return slices.Compact([]string{a.Scope.Resource().Key(), a.Scope.Container().Key(), a.Scope.Subscription().Key()})
}

func refusesNewScope(a Answer, w Write) bool {
	if saysMissing(a, w) {
		return !w.Unsure && w.Scope.Equal(scope.Scope(a.Refusal.Needs[0].Scope))
	}
	return a.Refusal.Reason == reason.AccessRefused || a.Refusal.Reason == reason.Replication
}

func assigned(x exchange) {
	if !x.is(http.MethodPut) || !x.id.Is(roleAssignments) && !x.id.Is(roleActivations) {
		return
	}
	var sent struct {
		Properties struct{ PrincipalID, RoleDefinitionID, RequestType string }
	}
	refusal.DecodeRequest(x.req, &sent)
	p := sent.Properties
	grantee, _ := scope.GUID(p.PrincipalID)
	role, _ := scope.TrailingGUID(p.RoleDefinitionID)
	grants := slices.Contains([]string{"", "selfactivate", "adminassign"}, strings.ToLower(p.RequestType))
	if grantee != "" && role != "" && grants {
		x.add(grantee, assignment(x.id, role))
	}
}

// Assigned notes a role assignment that the library itself has made or found.
func (j *Journal) Assigned(who token.Identity, id scope.Scope, grantee, role string, at time.Time) {
	w := assignment(id, role)
	w.At = at
	j.add(who, grantee, w)
}

func assignment(id scope.Scope, role string) Write {
	return Write{Effect: Assigned, ID: id, Scope: id.Parent(), Role: &rbac.Role{ID: role}}
}

func principal(a Answer) []string { return []string{a.Principal} }

// refusesRole leaves it to the evidence whether the role reaches the scope and allows the action.
func refusesRole(a Answer, _ Write) bool { return a.Refusal.Reason == reason.AccessRefused }

func defined(x exchange) {
	if !x.is(http.MethodPut) || !x.id.Is(roleDefinitions) {
		return
	}
	var sent struct{ Properties rbac.Role }
	if guid, ok := scope.GUID(x.id.Name()); ok && refusal.DecodeRequest(x.req, &sent) {
		role := sent.Properties
		role.ID, role.Type, role.UpdatedOn = guid, "CustomRole", time.Now()
		x.add(guid, Write{Effect: Defined, ID: definitionID(x.id), Role: &role})
	}
}

// definitionID drops a role definition's scope, because one definition has an ID under each.
func definitionID(id scope.Scope) scope.Scope {
	return scope.Scope("/providers/" + roleDefinitions + "/" + id.Name())
}

// permitted covers a write of the whole vault, and of its accessPolicies/add, /replace or /remove.
func permitted(x exchange) {
	vault := x.id.Resource()
	if !x.is(http.MethodPut) && !x.is(http.MethodPatch) || !vault.Is(vaults) {
		return
	}
	var sent struct {
		Properties struct {
			AccessPolicies []struct {
				ObjectID    string
				Permissions map[string][]string // by collection
			}
		}
	}
	refusal.DecodeRequest(x.req, &sent)
	adds, removes := x.id.Equal(vault+"/accessPolicies/add"), x.id.Equal(vault+"/accessPolicies/remove")
	for _, policy := range sent.Properties.AccessPolicies {
		grantee, _ := scope.GUID(policy.ObjectID)
		w := Write{Effect: Permitted, ID: vault + scope.Scope("/accessPolicies/"+grantee), Scope: vault}
		if !adds {
			x.undo(w.ID)
		}
		if removes {
			continue
		}
		for collection, names := range policy.Permissions {
			for _, name := range names {
				w.permissions = append(w.permissions, strings.ToLower(collection+" "+name))
			}
		}
		x.add(grantee, w)
	}
}

func refusesPermission(a Answer, w Write) bool {
	lacked := a.Refusal.Permission
	collection, name, _ := strings.Cut(lacked, " ")
	return a.Refusal.Reason == reason.AccessPolicy && slices.ContainsFunc(w.permissions, func(p string) bool {
		return p == lacked || p == collection+" all" || name == "" && strings.HasPrefix(p, lacked)
	})
}
