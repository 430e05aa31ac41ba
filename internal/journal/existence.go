package journal

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/token"
)

// deletedThing returns the subject of what the request deletes, or "".
func (x exchange) deletedThing() string {
	switch {
	case x.item.Verb == "recover", x.purgesVault():
		return x.subject // the deleted record
	case x.req.Method != http.MethodDelete:
		return ""
	case x.id.Is(roleDefinitions):
		return thingOf(x.subject)
	}
	return strings.TrimSuffix(x.subject, "/$ref")
}

func deleted(x exchange) {
	if x.req.Method == http.MethodDelete && !x.hasEffects() {
		return
	}
	if thing := x.deletedThing(); thing != "" {
		x.undo(thing)
	}
	switch {
	case x.purgesVault(), x.is(http.MethodDelete) && x.id.Is(scope.Vaults):
		x.undo(vaultSubject(path.Base(x.subject)))
	case x.is(http.MethodPut) && x.id.Is(scope.Vaults): // perhaps recovered
		x.journal.end(x.who, Created, deletedVaults+path.Base(x.subject))
	case x.req.Method == http.MethodDelete && x.collection == "applications":
		x.undo(someApplication)
	}
}

// someApplication owns the new service principals whose application is not known. Deleting any may delete them.
const someApplication = directory + "applications:"

// generatedID matches the names that Graph makes up, and a user's. Deleting a setting with a fixed name only resets it.
var generatedID = regexp.MustCompile(`@|^[\w=-]{22,}$`)

// isRemovable reports whether a read of what the request deletes must fail once that has finished.
func (x exchange) isRemovable() bool {
	switch {
	case refusal.IsGraph(x.req):
		return objectOf(x.subject) == x.subject || generatedID.MatchString(path.Base(x.subject))
	case x.isItem():
		return true
	}
	return isAny(x.id, removableTypes) || x.id.Parent().Is(identities) && x.isChild("federatedidentitycredentials")
}

func removed(x exchange) {
	if x.is(http.MethodPut) && x.id.Is(deployments) {
		x.journal.endWithin(x.who, Removed, x.id.Parent()) // its template may make any of them again
	}
	finished := x.status() == http.StatusOK || x.status() == http.StatusNoContent
	thing := x.deletedThing()
	if thing == "" || !finished || !x.isRemovable() {
		return
	}
	// The Date header has whole seconds. Within its second, only the deleted thing's own stamps tell it from a new one.
	skew, _ := clock.Skew(x.resp)
	date := time.Now().Add(-skew).Round(time.Millisecond)
	last := cmp.Or(refusal.ContentOf(x.resp).Changed(), date.Add(time.Second-1))
	newest := &refusal.Content{Created: clock.Later(last, date.Add(-1))}
	x.add(thing, Write{Effect: Removed, ID: thing, lasting: true, Particulars: &Particulars{content: newest}})
}

func thingRead(a Answer) []string { return []string{thingOf(requestSubject(a))} }

func showsRemoved(a Answer, w Write) bool {
	shown := a.Refusal.Shown
	id, hasID := scope.GUID(path.Base(w.ID))
	namesake := hasID && shown.ID != "" && !strings.Contains(shown.ID, id)
	madeAgain := shown.Created.After(w.content.Created)
	return a.Refusal.Reason == reason.Outdated && !namesake && !madeAgain
}

// A graphObject is the answer to a creation in Microsoft Graph.
type graphObject struct {
	ID, AppID, UniqueName, UserPrincipalName, PrincipalID, ResourceID string

	subject, collection string
}

// newGraphObjects returns what a request has created or restored in Microsoft Graph.
func (x exchange) newGraphObjects() []graphObject {
	restores := x.req.Method == http.MethodPost && strings.HasPrefix(x.subject, "/graph/directory/deleteditems/") && path.Base(x.subject) == "restore"
	if !refusal.IsGraph(x.req) || x.status() != http.StatusCreated && !restores {
		return nil
	}
	var answer struct {
		graphObject
		Application, ServicePrincipal graphObject // from a template
	}
	refusal.DecodeResponse(x.resp, &answer)
	at := func(collectionPath string, o graphObject) graphObject {
		o.subject, o.collection = graphSubject(collectionPath + "/" + strings.ToLower(o.ID))
		return o
	}
	switch {
	case answer.Application.ID != "":
		return []graphObject{at("/v1.0/applications", answer.Application), at("/v1.0/serviceprincipals", answer.ServicePrincipal)}
	case restores:
		answer.ID = path.Base(parentOf(x.subject))
		return []graphObject{at("/v1.0/directoryobjects", answer.graphObject)}
	case answer.ID == "":
		return nil
	case x.req.Method != http.MethodPost: // an upsert, at a name of the caller's choosing
		return []graphObject{at(parentOf(graphKey.ReplaceAllString(x.path, "/key")), answer.graphObject)}
	case path.Base(x.path) == "members": // a group, made in an administrative unit
		return []graphObject{at("/v1.0/directoryobjects", answer.graphObject)}
	}
	return []graphObject{at(x.path, answer.graphObject)}
}

func named(x exchange) {
	for _, o := range x.newGraphObjects() {
		for key, value := range map[string]string{"appid=": o.AppID, "uniquename=": o.UniqueName, "": o.UserPrincipalName} {
			if value != "" && objectOf(o.subject) == o.subject {
				x.add(otherName(o.collection, key+value), Write{Effect: Named, ID: o.subject, lasting: true})
			}
		}
	}
}

func created(x exchange) {
	switch {
	case x.is(http.MethodPut), x.req.Method == http.MethodPut && strings.HasPrefix(x.subject, "/stores/"):
		x.create(x.subject)
	case x.is(http.MethodDelete) && x.id.Is(scope.Vaults) && x.status() == http.StatusOK:
		x.create(deletedVaults + path.Base(x.subject))
	case x.softDeletesItem():
		x.create(x.deletedItem())
	case x.writesItem():
		item := x.writtenItem()
		x.create(thingOf(item))
		x.create(item)
	case refusal.IsGraph(x.req):
		x.createInGraph()
	}
}

func (x exchange) createInGraph() {
	objects := x.newGraphObjects()
	if objects == nil && x.status() == http.StatusCreated {
		x.journal.endWithin(x.who, Removed, scope.Scope(x.subject)) // it has a key other than an ID, so it may be any of them
	}
	for _, o := range objects {
		o.subject = x.journal.resolve(x.who, o.subject)
		x.journal.end(x.who, Removed, o.subject)
		particulars := &Particulars{collection: o.collection, owners: x.ownersOf(o)}
		x.add(o.subject, Write{Effect: Created, ID: o.subject, Limit: directoryLimit, Particulars: particulars})
	}
}

// ownersOf returns the objects whose deletion deletes a new one too.
func (x exchange) ownersOf(o graphObject) []string {
	if o.collection == "serviceprincipals" && objectOf(o.subject) == o.subject {
		name := otherName("applications", "appid="+o.AppID)
		if application := x.journal.resolve(x.who, name); application != name {
			return []string{application}
		}
		return []string{someApplication}
	}
	if o.PrincipalID != "" {
		return []string{directory + strings.ToLower(o.PrincipalID), directory + strings.ToLower(o.ResourceID)}
	}
	return nil
}

// create files a creation. One that is known to change nothing, or that may not have happened, is given no more time
// than replicas need to agree.
func (x exchange) create(subject string) {
	w := Write{Effect: Created, ID: subject}
	if id := scope.Scope(subject); id.Is(roleDefinitions) {
		w.Particulars = &Particulars{owners: []string{thingOf(subject)}}
	}
	if x.resp == nil || x.existed(subject) {
		w.honoured = time.Now()
	}
	x.journal.end(x.who, Removed, thingOf(subject))
	x.add(subject, w)
	if id := scope.Scope(subject); id.HostType() != "" {
		x.add(id.Name(), Write{Effect: Hosted, ID: subject})
	}
}

// existed reports whether what a successful write has written is known to have been there before.
func (x exchange) existed(subject string) bool {
	if x.status() == http.StatusCreated {
		return false
	}
	if x.is(http.MethodPut) && scope.Scope(subject).IsGroup() && x.status() == http.StatusOK {
		return true // a new management group gets 202
	}
	earlier, found := x.journal.Latest(x.who, Created, subject, kept)
	return found && !earlier.Unsure && !earlier.honoured.IsZero()
}

func missingThings(a Answer) []string {
	r := a.Refusal
	switch {
	case r.Reason == reason.Directory:
		return []string{directory + r.Principal, otherName("applications", "appid="+r.Principal)}
	case r.Request == nil:
		return []string{strings.ToLower(r.Needs[0].Scope)}
	}
	var subjects []string
	for _, missing := range r.Names {
		subjects = append(subjects, subjectOf(r.Request, missing))
	}
	return subjects
}

func saysMissing(a Answer) bool {
	return a.Refusal.Reason == reason.NotFound || a.Refusal.Reason == reason.GroupNotFound
}

func missesCreated(a Answer, w Write) bool {
	notThereYet := saysMissing(a) || a.Refusal.Reason == reason.Directory || a.Refusal.Reason == reason.Transition
	return notThereYet && !inOtherCollection(a, w)
}

// inOtherCollection reports whether a request asks for a directory object as one of another type.
func inOtherCollection(a Answer, w Write) bool {
	if w.collection == "" || w.collection == "directoryobjects" || a.Refusal.Request == nil {
		return false
	}
	subject, collection := graphSubject(strings.ToLower(scope.Tidy(a.Refusal.Request.URL.Path)))
	return objectOf(subject) == w.ID && collection != w.collection && collection != "directoryobjects"
}

func host(a Answer) []string { return []string{scope.HostName(hostOf(a))} }

func hostOf(a Answer) string {
	switch r := a.Refusal; {
	case r.Reason == reason.NoSuchHost:
		return r.Names[0]
	case r.Request != nil:
		return r.Request.URL.Host
	}
	return ""
}

func missesHost(a Answer, w Write) bool {
	return a.Refusal.Reason == reason.NoSuchHost && scope.HostType(hostOf(a)) == scope.Scope(w.ID).HostType()
}

// DeletedScope returns the scope at or above s that the program has recently deleted and not made again, or none.
func (j *Journal) DeletedScope(who token.Identity, s scope.Scope, within time.Duration) scope.Scope {
	for ; s != ""; s = s.Parent() {
		deletion, found := j.Latest(who, Deleted, s.Key(), within)
		_, madeAgain := j.Latest(who, Created, s.Key(), within)
		if found && !deletion.alone && !madeAgain {
			return s
		}
	}
	return ""
}
