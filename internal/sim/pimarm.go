package sim

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
)

func (f *pimFault) arm() reply { return errorReply(f.status, f.code, "%s", f.message) }

// pimResourceID spells an ID as PIM does, with a prefix before a subscription that requests do not have.
func pimResourceID(scope, rest string) string {
	if subscriptionOf(scope) != "" {
		scope = "/providers/Microsoft.Subscription" + scope
	}
	return scope + authPrefix + rest
}

func (a *Azure) listARMPolicies(c *call, t target) reply {
	switch {
	case c.method != http.MethodGet || t.name != "":
		return notSimulated(c)
	case a.cfg.PIM.Unlicensed:
		return pimUnlicensed.arm()
	}
	guids := slices.AppendSeq(slices.Collect(maps.Keys(builtInRoles)), maps.Keys(a.roles))
	slices.Sort(guids)
	return page(a, c, guids, func(guid string) (object, bool) {
		role := a.role(guid)
		if !role.existsIn(c.view) || !a.cfg.PIM.IgnoreFilter && !c.filterAllows("roleDefinitionId", role.id(t.parent)) {
			return nil, false
		}
		name, rules := a.pimPolicy(t.parent, guid).listed(c.view)
		properties := object{
			"scope": t.parent, "roleDefinitionId": role.id(t.parent), "policyId": pimResourceID(t.parent, "roleManagementPolicies/"+name),
		}
		if !a.cfg.PIM.BareLists {
			properties["effectiveRules"] = ruleList(rules)
		}
		return object{
			"id": pimResourceID(t.parent, "roleManagementPolicyAssignment/"+name+"_"+guid), "name": name + "_" + guid,
			"type": "Microsoft.Authorization/roleManagementPolicyAssignment", "properties": properties,
		}, true
	})
}

func (a *Azure) serveARMPolicy(c *call, t target) reply {
	name, p := t.name, a.pim.byID[t.name]
	switch {
	case name == "" || c.method != http.MethodGet && c.method != http.MethodPatch:
		return notSimulated(c)
	case a.cfg.PIM.Unlicensed:
		return pimUnlicensed.arm()
	case p == nil || keyOf(p.scope) != keyOf(t.parent) || c.method == http.MethodGet && name != p.id():
		return pimOldID.arm()
	}
	v := c.view
	if c.method == http.MethodPatch {
		var body struct {
			Properties struct{ Rules []json.RawMessage }
		}
		if !c.decode(&body) {
			return invalidContent()
		}
		var fault *pimFault
		if name, fault = a.writePIM(c, p, name, body.Properties.Rules); fault != nil {
			return fault.arm()
		}
		v = eventually
	}
	rules := ruleList(p.rules.in(v))
	return okReply(object{
		"id": pimResourceID(t.parent, "roleManagementPolicies/"+name), "name": name, "type": "Microsoft.Authorization/roleManagementPolicies",
		"properties": object{"scope": t.parent, "isOrganizationDefault": false, "rules": rules, "effectiveRules": rules},
	})
}
