package sim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Role describes a custom role definition.
type Role struct {
	ID          string // a GUID; generated if empty
	Name        string
	Permissions []Permissions
	Lag         time.Duration // until a new role exists, or a changed one is enforced
	ListLag     time.Duration // until reads show a change
	Age         time.Duration // how far updatedOn is backdated
}

type role struct {
	guid, name, kind string
	assignableScopes []string
	permissions      history[[]Permissions] // as they are enforced
	earlier          history[*roleVersion]  // what reads show while they trail a change
	created, updated time.Time
}

type roleVersion struct {
	permissions []Permissions
	updated     time.Time
}

func (r *role) newest() *roleVersion { return &roleVersion{r.permissions.in(eventually), r.updated} }

// id follows Azure in prefixing the subscription that was asked, wherever the role is defined or assigned.
func (r *role) id(askedAt string) string {
	return subscriptionOf(askedAt) + authPrefix + "roleDefinitions/" + r.guid
}

func (r *role) existsIn(v view) bool { return r != nil && r.permissions.in(v) != nil }

// AddRole defines a custom role, or changes the one with that ID, and returns its GUID.
func (a *Azure) AddRole(r Role) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.define(r).guid
}

func (a *Azure) define(spec Role) *role {
	if spec.ID == "" {
		spec.ID = a.newGUID()
	}
	guid, at := strings.ToLower(spec.ID), time.Now().Add(-spec.Age)
	r := a.roles[guid]
	if r == nil {
		r = &role{guid: guid, kind: "CustomRole", assignableScopes: []string{RootScope}, created: at}
		a.roles[guid] = r
	} else if spec.ListLag > 0 {
		r.earlier.set(a.after(0), r.newest())
		r.earlier.set(a.after(spec.ListLag), nil)
	}
	r.name, r.updated = cmp.Or(spec.Name, r.name, "Custom role "+guid), at
	r.permissions.set(a.after(spec.Lag), orEmpty(slices.Clone(spec.Permissions)))
	return r
}

// role finds a definition by GUID or ID.
func (a *Azure) role(id string) *role {
	guid := strings.ToLower(lastSegment(id))
	return cmp.Or(a.roles[guid], builtInRoles[guid])
}

func (a *Azure) mustRole(id string) *role {
	r := a.role(id)
	if r == nil {
		panic("sim: no role definition " + id)
	}
	return r
}

func (a *Azure) serveRoles(c *call, t target) reply {
	// Assignments at a management group name their role at tenant scope, where nobody holds a role by default.
	if c.method != http.MethodGet || t.parent != "/" {
		if r := a.admit(c, t); r.refused() {
			return r
		}
	}
	r := a.role(t.name)
	switch {
	case c.method == http.MethodGet && t.name == "":
		return a.listRoles(c, t)
	case c.method == http.MethodGet && r.existsIn(c.view):
		return okReply(a.roleJSON(r, c.view, t.parent))
	case c.method == http.MethodGet:
		return noSuchRole(http.StatusNotFound, t.name)
	case c.method == http.MethodPut && builtInRoles[strings.ToLower(t.name)] == nil:
		return a.putRole(c, t)
	}
	return notSimulated(c)
}

func (a *Azure) listRoles(c *call, t target) reply {
	all := slices.AppendSeq(slices.Collect(maps.Values(builtInRoles)), maps.Values(a.roles))
	slices.SortFunc(all, func(x, y *role) int { return strings.Compare(x.guid, y.guid) })
	return page(a, c, all, func(r *role) (object, bool) {
		return a.roleJSON(r, c.view, t.parent), r.existsIn(c.view) && c.filterAllows("roleName", r.name) && c.filterAllows("type", r.kind)
	})
}

func (a *Azure) putRole(c *call, t target) reply {
	var body struct {
		Properties struct {
			RoleName         string
			Permissions      []Permissions
			AssignableScopes []string
		}
	}
	if !c.decode(&body) || !validGUID.MatchString(t.name) {
		return invalidContent()
	}
	asked := body.Properties
	r := a.define(Role{ID: t.name, Name: asked.RoleName, Permissions: asked.Permissions, Lag: a.cfg.Lags.Definition})
	r.assignableScopes, c.changed = orEmpty(asked.AssignableScopes), true
	return jsonReply(http.StatusCreated, a.roleJSON(r, eventually, t.parent))
}

func noSuchRole(status int, id string) reply {
	return errorReply(status, "RoleDefinitionDoesNotExist", "The specified role definition with ID '%s' does not exist.", lastSegment(id))
}

// roleJSON shows the newest permissions that v knows, which may not be enforced yet.
func (a *Azure) roleJSON(r *role, v view, askedAt string) object {
	shown := cmp.Or(r.earlier.in(v), r.newest())
	blocks := []Permissions{}
	for _, p := range shown.permissions {
		blocks = append(blocks, p.withoutNulls())
	}
	return object{
		"id": r.id(askedAt), "type": "Microsoft.Authorization/roleDefinitions", "name": r.guid,
		"properties": object{
			"roleName": r.name, "type": r.kind, "assignableScopes": r.assignableScopes, "permissions": blocks,
			"createdOn": a.timestamp(r.created), "updatedOn": a.timestamp(shown.updated),
		},
	}
}
