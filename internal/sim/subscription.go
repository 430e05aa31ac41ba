package sim

import (
	"cmp"
	"net/http"
	"strings"
)

func (a *Azure) serveSubscriptions(c *call, t target) reply {
	if c.method != http.MethodGet {
		return notSimulated(c)
	}
	wire := func(s *container) object {
		return object{"id": s.id, "subscriptionId": s.name(), "tenantId": TenantID, "displayName": s.displayName, "state": "Enabled"}
	}
	if t.name == "" {
		all := a.containersWhere(func(s *container) bool { return subscriptionOf(s.id) != "" })
		return page(a, c, all, func(s *container) (object, bool) { return wire(s), a.holdsRoleIn(c, s) })
	}
	if r := a.admit(c, t); r.refused() {
		return r
	}
	s := a.containers[keyOf(t.id)]
	if s == nil {
		return notSimulated(c)
	}
	return okReply(wire(s))
}

// holdsRoleIn reports whether the caller has any role above, at or inside a subscription, which makes it visible.
func (a *Azure) holdsRoleIn(c *call, s *container) bool {
	scopes := a.lineage(c.view, s.id)
	for h := range a.held {
		if subscriptionOf(h.scope) == s.key {
			scopes = append(scopes, h.scope)
		}
	}
	for range a.enforced(c.view, c.token, scopes) {
		return true
	}
	return false
}

// serveAlias creates subscriptions. Billing rights are not simulated, so anybody may.
func (a *Azure) serveAlias(c *call, t target) reply {
	key := strings.ToLower(t.name)
	s := a.aliases[key]
	switch {
	case s == nil && c.method == http.MethodPut:
		var r reply
		if s, r = a.createSubscription(c); r.refused() {
			return r
		}
		a.aliases[key] = s
	case s == nil:
		return errorReply(http.StatusNotFound, "NotFound", "The alias '%s' was not found.", t.name)
	case !a.may(c, t.action, s.id):
		return authorizationFailed(c.token.owner, lacksRole, t.action, t.id)
	case c.method == http.MethodDelete:
		delete(a.aliases, key)
		c.changed = true
		return reply{status: http.StatusOK}
	}
	return okReply(object{
		"id": t.id, "name": t.name, "type": "Microsoft.Subscription/aliases",
		"properties": object{"subscriptionId": s.name(), "provisioningState": "Succeeded"},
	})
}

func (a *Azure) createSubscription(c *call) (*container, reply) {
	var body struct {
		Properties struct {
			DisplayName          string
			AdditionalProperties struct{ ManagementGroupID string }
		}
	}
	if !c.decode(&body) {
		return nil, invalidContent()
	}
	parent, r := a.newParent(c, body.Properties.AdditionalProperties.ManagementGroupID)
	if r.refused() {
		return nil, r
	}
	lags := a.cfg.Lags
	s := a.addContainer("/subscriptions/"+a.newGUID(), parent, lags.Subscription)
	s.displayName, c.changed = cmp.Or(body.Properties.DisplayName, s.displayName), true
	a.assign(a.newGUID(), Grant{Principal: c.token.owner.ID, Role: Owner, Scope: s.id, Lag: lags.Subscription, ListLag: lags.Listing})
	return s, reply{}
}

// serveGroupSubscription moves a subscription into a management group, or back to the root.
func (a *Azure) serveGroupSubscription(c *call, t target) reply {
	g, s := a.group(groupOf(t.id)), a.containers[keyOf("/subscriptions/"+t.name)]
	if s == nil || c.method != http.MethodPut && s.parent.in(eventually) != g {
		return errorReply(http.StatusNotFound, "NotFound", "'%s' not found", t.id)
	}
	if c.method != http.MethodGet {
		if r := a.authorize(c, "Microsoft.Authorization/roleAssignments/write", s.id); r.refused() {
			return r
		}
		c.changed = true
	}
	switch c.method {
	case http.MethodDelete:
		s.parent.set(a.after(a.cfg.Lags.Subscription), a.group(TenantID))
		return reply{status: http.StatusOK}
	case http.MethodPut:
		s.parent.set(a.after(a.cfg.Lags.Subscription), g)
	}
	return okReply(object{
		"id": t.id, "name": s.name(), "type": groupType + "/subscriptions",
		"properties": object{"displayName": s.displayName, "parent": object{"id": g.id}, "state": "Active", "tenant": TenantID},
	})
}
