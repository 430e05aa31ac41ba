package reliability

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/azsettle/azsettle/internal/sim"
)

// A story is a program that writes, and then reads or writes again. It arranges what it starts from, and returns its steps.
type story func(*run) []step

var stories = map[string]story{
	"create a parent and use a child": createParent,
	"delete a role assignment":        deleteAndRead(roleAssignment),
	"delete a role definition":        deleteAndRead(roleDefinition),
	"delete a lock":                   deleteAndRead(lock),
	"delete an identity":              deleteAndRead(identity),
	"delete a Graph object":           deleteApplication,
	"delete and make again":           makeAgain,
	"update a role definition":        updateAndRead(roleDefinition),
	"update a policy assignment":      updateAndRead(policyAssignment),
	"update a secret":                 updateAndRead(secret),
	"patch a Graph object":            patchApplication,
	"delete, purge and set a secret":  purgeSecret,
	"delete and recover a secret":     recoverSecret,
	"write under a deleted lock":      unlock,
	"write under a deleted policy":    liftPolicy,
	"open network rules":              openNetwork,
	"register a provider":             register,
	"list until it shows":             listUntil,
}

const (
	armHost       = "https://management.azure.com"
	vaultHost     = "https://kv.vault.azure.net"
	graphHost     = "https://graph.microsoft.com"
	authorization = "/providers/Microsoft.Authorization/"
	storyGUID     = "57041000-0000-4000-8000-000000000008"
	lateProvider  = "Example.Late"
	liveSecret    = vaultHost + "/secrets/s"
	deletedSecret = vaultHost + "/deletedsecrets/s"
)

// A thing is what a PUT creates. Its body has a place for a version.
type thing struct{ url, body string }

func (t thing) put(version string, claims ...claim) step {
	return step{method: http.MethodPut, url: t.url, body: strings.ReplaceAll(t.body, "VERSION", version), claims: claims}
}

func (t thing) remove(claims ...claim) step {
	return step{method: http.MethodDelete, url: t.url, claims: claims}
}

func get(url string) step { return step{method: http.MethodGet, url: url} }

func getGone(url string) step { return step{method: http.MethodGet, url: url, gone: true} }

func (r *run) inGroup(path, body string) thing { return thing{armHost + r.resourceGroup + path, body} }

func (r *run) subscriptionURL() string { return armHost + r.lineage[len(r.lineage)-2] }

func widget(r *run) thing { return r.inGroup(widgets+"w", "{}") }

func roleAssignment(r *run) thing {
	r.az.AddPrincipal(sim.Principal{ID: otherID})
	return r.inGroup(authorization+"roleAssignments/"+storyGUID, `{"properties":{"principalId":"`+otherID+`","roleDefinitionId":"`+sim.Reader+`"}}`)
}

func roleDefinition(r *run) thing {
	return r.inGroup(authorization+"roleDefinitions/"+storyGUID, `{"properties":{"roleName":"Story","permissions":[{"actions":["Example.Things/VERSION/read"]}]}}`)
}

func lock(r *run) thing {
	return r.inGroup(authorization+"locks/l", `{"properties":{"level":"CanNotDelete","notes":"VERSION"}}`)
}

func identity(r *run) thing {
	return r.inGroup("/providers/Microsoft.ManagedIdentity/userAssignedIdentities/i", `{"tags":{"version":"VERSION"}}`)
}

func policyAssignment(r *run) thing {
	return r.inGroup(authorization+"policyAssignments/p", `{"properties":{"description":"VERSION"}}`)
}

func secret(r *run) thing {
	r.az.AddVault(sim.Vault{Name: "kv", ResourceGroup: r.resourceGroup, Age: day})
	return thing{liveSecret, `{"value":"VERSION"}`}
}

// application returns the URL of one that has long existed.
func application(r *run) string {
	var made struct{ ID string }
	answer := r.longAgo(step{method: http.MethodPost, url: graphHost + "/v1.0/applications", body: `{"displayName":"first"}`})
	if err := json.Unmarshal([]byte(answer), &made); err != nil {
		panic(err)
	}
	return graphHost + "/v1.0/applications/" + made.ID
}

// existing makes a thing long ago, or returns the step that makes it, so that its creation may still lag.
func (r *run) existing(t thing) []step {
	if r.chance(0.4) {
		return []step{t.put("first", created(t.url))}
	}
	r.longAgo(t.put("first"))
	return nil
}

// repeated returns a step several times, because one good answer does not settle the next.
func (r *run) repeated(s step) []step { return slices.Repeat([]step{s}, 2+r.rand.IntN(3)) }

func (r *run) perhaps(s step) []step { return slices.Repeat([]step{s}, r.rand.IntN(2)) }

func createParent(r *run) []step {
	parent, children := widget(r), "/parts"
	if r.chance(0.5) {
		parent, children = thing{r.subscriptionURL() + "/resourceGroups/New", "{}"}, strings.TrimSuffix(widgets, "/")
	}
	child := thing{parent.url + children + "/c", "{}"}
	return slices.Concat(
		[]step{parent.put("", created(parent.url))}, r.perhaps(get(parent.url)), r.perhaps(get(parent.url+children)),
		[]step{child.put("", created(child.url))}, r.repeated(get(child.url)),
	)
}

func deleteAndRead(kind func(*run) thing) story {
	return func(r *run) []step {
		t := kind(r)
		return slices.Concat(r.existing(t), []step{t.remove(deleted(t.url))}, r.repeated(getGone(t.url)))
	}
}

func deleteApplication(r *run) []step {
	url := application(r)
	return append([]step{thing{url: url}.remove(deleted(url))}, r.repeated(getGone(url))...)
}

func makeAgain(r *run) []step {
	t := pick(r, roleAssignment, roleDefinition, lock, identity, policyAssignment)(r)
	r.longAgo(t.put("first"))
	return slices.Concat(
		[]step{t.remove(deleted(t.url))}, r.perhaps(getGone(t.url)), []step{t.put("second", created(t.url))}, r.repeated(get(t.url)),
	)
}

func updateAndRead(kind func(*run) thing) story {
	return func(r *run) []step {
		t := kind(r)
		return slices.Concat(
			r.existing(t), r.perhaps(t.put("second", revised(t.url))), []step{t.put("third", revised(t.url))}, r.repeated(get(t.url)),
		)
	}
}

func patchApplication(r *run) []step {
	url := application(r)
	patch := func(name string) step {
		sent := `"displayName":"` + name + `"`
		return step{method: http.MethodPatch, url: url, body: "{" + sent + `,"tags":["a","b"]}`, claims: []claim{patched(url, sent)}}
	}
	return slices.Concat(r.perhaps(patch("second")), []step{patch("third")}, r.repeated(get(url)))
}

// softDelete returns the steps that delete an old secret.
func (r *run) softDelete(t thing) []step {
	r.longAgo(t.put("first"))
	remove := t.remove(deleted(liveSecret), created(deletedSecret), lifted(deletedSecret, "ObjectIsBeingDeleted", 5*minute))
	return slices.Concat([]step{remove}, r.perhaps(getGone(liveSecret)), r.perhaps(get(deletedSecret)))
}

func purgeSecret(r *run) []step {
	t := secret(r)
	purge := thing{url: deletedSecret}.remove(deleted(deletedSecret), lifted(liveSecret, `"Conflict"`, 5*minute))
	return slices.Concat(r.softDelete(t), []step{purge, t.put("second", created(liveSecret))}, r.repeated(get(liveSecret)))
}

func recoverSecret(r *run) []step {
	t := secret(r)
	recovery := step{method: http.MethodPost, url: deletedSecret + "/recover", claims: []claim{
		deleted(deletedSecret), created(liveSecret), lifted(liveSecret, "ObjectIsBeingRecovered", 5*minute),
	}}
	return slices.Concat(r.softDelete(t), []step{recovery}, r.repeated(get(liveSecret)), r.perhaps(t.put("second")))
}

func unlock(r *run) []step {
	w, l := widget(r), r.inGroup(authorization+"locks/l", `{"properties":{"level":"ReadOnly"}}`)
	r.longAgo(l.put(""))
	return append([]step{l.remove(lifted(w.url, "ScopeLocked", 5*minute))}, r.repeated(w.put(""))...)
}

func liftPolicy(r *run) []step {
	const definition = sim.RootScope + authorization + "policyDefinitions/d"
	const rule = `{"if":{"field":"type","equals":"Example.Things/widgets"},"then":{"effect":"Deny"}}`
	w, assignment := widget(r), r.inGroup(authorization+"policyAssignments/p", `{"properties":{"policyDefinitionId":"`+definition+`"}}`)
	r.longAgo(thing{armHost + definition, `{"properties":{"policyRule":` + rule + `}}`}.put(""))
	r.longAgo(assignment.put(""))
	return append([]step{assignment.remove(lifted(w.url, "RequestDisallowedByPolicy", 30*minute))}, r.repeated(w.put(""))...)
}

func openNetwork(r *run) []step {
	r.longAgo(secret(r).put("first"))
	setRules := func(rules string, claims ...claim) step {
		return step{method: http.MethodPatch, url: armHost + r.resourceGroup + vaultPath, body: `{"properties":{"networkAcls":{` + rules + `}}}`, claims: claims}
	}
	r.longAgo(setRules(`"defaultAction":"Deny"`))
	open := pick(r, `"defaultAction":"Allow"`, `"defaultAction":"Deny","ipRules":[{"value":"`+sim.ClientAddress+`"}]`)
	return append([]step{setRules(open, lifted(liveSecret, "ForbiddenByFirewall", 10*minute))}, r.repeated(get(liveSecret))...)
}

func register(r *run) []step {
	t := r.inGroup("/providers/"+lateProvider+"/things/t", "{}")
	registration := step{method: http.MethodPost, url: r.subscriptionURL() + "/providers/" + lateProvider + "/register", claims: []claim{
		lifted(t.url, "MissingSubscriptionRegistration", 15*minute),
	}}
	return append([]step{registration}, r.repeated(t.put(""))...)
}

func listUntil(r *run) []step {
	w := widget(r)
	return []step{w.put("", created(w.url)), {method: http.MethodGet, url: strings.TrimSuffix(w.url, "/w"), until: `"name":"w"`}}
}
