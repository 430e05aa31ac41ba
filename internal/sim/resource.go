package sim

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

const resourceGroupKind = "Microsoft.Resources/subscriptions/resourceGroups"

// A resource is anything that Resource Manager stores and hands back, resource groups included.
type resource struct {
	target
	body    object
	visible moment
}

// AddResourceGroup adds a resource group to a subscription, given by GUID or scope, and returns its ID.
func (a *Azure) AddResourceGroup(subscription, name string) string {
	id := "/subscriptions/" + lastSegment(subscription) + "/resourceGroups/" + name
	a.AddResource(id)
	return id
}

// AddResource adds a resource of any type, and its resource group if that is missing.
func (a *Azure) AddResource(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.addResource(id)
}

func (a *Azure) addResource(id string) *resource {
	t := parseTarget(http.MethodPut, split(id))
	if t.name == "" || a.checkContainer(eventually, t.id).refused() {
		panic("sim: not a resource ID, or in a subscription that was not added: " + id)
	}
	if group := resourceGroupOf(t.id); group != "" && group != t.id && a.resources[keyOf(group)] == nil {
		a.addResource(group)
	}
	return a.store(t, object{"location": location}, 0)
}

// store adds what Resource Manager adds to a body, and keeps it. The lag applies only to a new resource.
func (a *Azure) store(t target, body object, lag time.Duration) *resource {
	key := keyOf(t.id)
	r := a.resources[key]
	if r == nil {
		r = &resource{target: t, visible: a.after(lag)}
		a.resources[key] = r
	}
	properties, _ := body["properties"].(object)
	if properties == nil {
		properties = object{}
	}
	properties["provisioningState"] = "Succeeded"
	body["id"], body["name"], body["type"], body["properties"] = r.id, r.name, r.kind, properties
	r.body = body
	switch {
	case strings.EqualFold(t.kind, resourceGroupKind):
		body["type"] = "Microsoft.Resources/resourceGroups"
	case strings.EqualFold(t.kind, accountKind):
		a.openAccount(r)
	}
	return r
}

// deleteWithin removes the resources and role assignments at and below a scope.
func (a *Azure) deleteWithin(scopeKey string) {
	within := func(key string) bool {
		rest, found := strings.CutPrefix(key, scopeKey)
		return found && (rest == "" || rest[0] == '/')
	}
	maps.DeleteFunc(a.resources, func(key string, _ *resource) bool { return within(key) })
	a.deleteVaults(within)
	maps.DeleteFunc(a.accounts, func(_ string, s *account) bool { return within(keyOf(s.id)) })
	for _, g := range a.assignments {
		if within(g.scopeKey) && g.live() {
			a.unassign(g, Lags{})
		}
	}
}

// checkExists refuses a scope whose resource group or top-level resource is missing. Child resources, such as a
// vault's secrets, are taken on trust.
func (a *Azure) checkExists(scope string) reply {
	group := resourceGroupOf(scope)
	if group == "" {
		return reply{}
	}
	for _, id := range []string{group, firstSegments(scope, 8)} {
		if id != "" && a.resources[keyOf(id)] == nil {
			return resourceNotFound(parseTarget(http.MethodGet, split(id)))
		}
	}
	return reply{}
}

func resourceNotFound(t target) reply {
	named := func(code, noun string) reply {
		return gatewayError(http.StatusNotFound, code, "%s '%s' could not be found.", noun, t.name)
	}
	switch strings.ToLower(t.kind) {
	case "microsoft.resources/subscriptions/resourcegroups":
		return named("ResourceGroupNotFound", "Resource group")
	case "microsoft.resources/deployments":
		return named("DeploymentNotFound", "Deployment")
	case "microsoft.authorization/policydefinitions":
		return named("PolicyDefinitionNotFound", "The policy definition")
	case "microsoft.authorization/policyassignments":
		return named("PolicyAssignmentNotFound", "The policy assignment")
	}
	return gatewayError(http.StatusNotFound, "ResourceNotFound", "The Resource '%s/%s' under resource group '%s' was not found.",
		t.kind, t.name, lastSegment(resourceGroupOf(t.id)))
}

func (a *Azure) serveResource(c *call, t target) reply {
	r := a.resources[keyOf(t.id)]
	switch {
	case t.name == "" && c.method == http.MethodGet:
		return a.listResources(c, t.parent, func(r *resource) bool { return strings.EqualFold(r.kind, t.kind) })
	case t.name == "":
		return notSimulated(c)
	case c.method == http.MethodPut:
		return a.putResource(c, t, object{}, r == nil)
	case r == nil && c.method == http.MethodDelete:
		return reply{status: http.StatusNoContent}
	case r == nil || !c.sees(r.visible):
		return resourceNotFound(t)
	case c.method == http.MethodPatch:
		return a.putResource(c, t, maps.Clone(r.body), false)
	case c.method == http.MethodDelete:
		a.deleteWithin(keyOf(t.id))
		c.changed = true
		return reply{status: http.StatusOK}
	case c.method == http.MethodHead:
		return reply{status: http.StatusNoContent}
	case c.method == http.MethodPost: // an action such as listKeys
		return okReply(object{})
	}
	return okReply(r.body)
}

// putResource lays the request's top-level fields over body.
func (a *Azure) putResource(c *call, t target, body object, isNew bool) reply {
	if len(c.body) > 0 && (!c.decode(&body) || body == nil) {
		return invalidContent()
	}
	status := http.StatusOK
	if isNew {
		status = http.StatusCreated
	}
	c.changed = true
	return jsonReply(status, a.store(t, body, a.cfg.Lags.Resource).body)
}

// searchResources lists the resources of any type that the caller may read.
func (a *Azure) searchResources(c *call, t target) reply {
	if r := a.checkContainer(c.view, t.parent); r.refused() {
		return r
	}
	if s := a.containers[keyOf(subscriptionOf(t.parent))]; s == nil || !a.holdsRoleIn(c, s) {
		return authorizationFailed(c.token.owner, lacksRole, t.action, t.parent)
	}
	if r := a.checkExists(t.parent); r.refused() {
		return r
	}
	return a.listResources(c, t.parent, func(r *resource) bool {
		return !strings.EqualFold(r.kind, resourceGroupKind) && c.filterAllows("resourceType", r.kind) &&
			c.filterAllows("name", r.name) && a.may(c, r.kind+"/read", r.id)
	})
}

func (a *Azure) listResources(c *call, scope string, match func(*resource) bool) reply {
	prefix := under(keyOf(scope), "/")
	var keys []string
	for key, r := range a.resources {
		if strings.HasPrefix(key, prefix) && c.sees(r.visible) && match(r) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return page(a, c, keys, func(key string) (object, bool) { return a.resources[key].body, true })
}
