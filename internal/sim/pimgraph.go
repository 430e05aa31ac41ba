package sim

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func (a *Azure) serveGraphPIM(c *call) reply {
	if a.cfg.PIM.Unlicensed {
		return pimUnlicensed.graph(c)
	}
	const schedules = "POST /v1.0/identityGovernance/privilegedAccess/group/"
	switch route := c.method + " " + c.path; {
	case route == "GET /v1.0/policies/roleManagementPolicyAssignments":
		return a.listGraphPolicies(c)
	case route == schedules+"assignmentScheduleRequests", route == schedules+"eligibilityScheduleRequests":
		return a.requestSchedule(c)
	case strings.HasPrefix(c.path, "/v1.0/policies/roleManagementPolicies/"):
		return a.serveGraphPolicy(c, c.segments[3], c.segments[4:])
	}
	return notSimulated(c)
}

func (f *pimFault) graph(c *call) reply { return graphError(c, f.status, f.code, "%s", f.message) }

// hiddenError puts the real code inside the message, as Graph does for some of PIM's errors.
func hiddenError(c *call, status int, code, message string) reply {
	r := graphError(c, status, "UnknownError", "%s", okReply(object{"errorCode": code, "message": message, "instanceAnnotations": []string{}}).body)
	r.code = code
	return r
}

var (
	pimUnknownGroup = &pimFault{404, "ResourceNotFound", "The resource is not found."}
	pimUnsupported  = &pimFault{400, "ResourceTypeNotSupported", "Resource type not supported for onboarding"}
)

func (a *Azure) checkPIMGroup(v view, id string) *pimFault {
	g := a.principals[strings.ToLower(id)]
	if g == nil || g.deleted || g.Type != SecurityGroup {
		return pimUnknownGroup
	}
	known := g.known
	known.first = known.first.Add(a.cfg.PIM.GroupLag)
	switch {
	case !v.sees(known):
		return pimUnknownGroup
	case a.cfg.PIM.UnsupportedGroups:
		return pimUnsupported
	}
	return nil
}

// filterValue returns what the $filter asks a field to be, or "".
func (c *call) filterValue(field string) string {
	for _, m := range equalsClause.FindAllStringSubmatch(c.query.Get("$filter"), -1) {
		if m[1] == field {
			return m[2]
		}
	}
	return ""
}

func (a *Azure) listGraphPolicies(c *call) reply {
	scope, scopeType, role := c.filterValue("scopeId"), c.filterValue("scopeType"), c.filterValue("roleDefinitionId")
	var roles []string
	switch {
	case scope == "/" && (scopeType == "DirectoryRole" || scopeType == "Directory"):
		roles = []string{GlobalAdministrator, GlobalReader}
	case scope != "" && scopeType == "Group":
		roles = []string{"member", "owner"}
	default:
		return hiddenError(c, http.StatusBadRequest, "MissingProvider", "The provider is missing.")
	}
	if role != "" && !a.cfg.PIM.IgnoreFilter {
		roles = slices.DeleteFunc(roles, func(r string) bool { return r != role })
	}
	if fault := a.checkPIMGroup(c.view, scope); scopeType == "Group" && fault != nil {
		switch answer := a.cfg.PIM.NewGroup; {
		case fault != pimUnknownGroup, answer == NewGroupNotFound:
			return fault.graph(c)
		case answer == NewGroupForbidden:
			return graphError(c, http.StatusForbidden, "Authorization_RequestDenied", "Insufficient privileges to complete the operation.")
		case answer == NewGroupOtherRole:
			roles = []string{otherGroupRole(role)}
		default:
			roles = nil
		}
	}

	start, _ := strconv.Atoi(c.query.Get("$skiptoken")) // none: the first page
	start = min(max(start, 0), len(roles))
	end := min(start+a.cfg.PageSize, len(roles))
	rows := []object{}
	for _, role := range roles[start:end] {
		p := a.pimPolicy(scope, role)
		id, rules := p.listed(c.view)
		row := object{"id": id + "_" + role, "policyId": id, "scopeId": scope, "scopeType": scopeType, "roleDefinitionId": role}
		if c.query.Get("$expand") == "policy($expand=rules)" && !a.cfg.PIM.BareLists {
			row["policy"] = p.graphWire(id, rules)
		}
		rows = append(rows, row)
	}
	body := object{"value": rows}
	if end < len(roles) {
		query := maps.Clone(c.query)
		query.Set("$skiptoken", strconv.Itoa(end))
		body["@odata.nextLink"] = a.GraphURL() + c.path + "?" + query.Encode()
	}
	return okReply(body)
}

func (p *pimPolicy) graphWire(id string, rules pimRules) object {
	scopeType, _, _ := strings.Cut(id, "_")
	body := object{
		"id": id, "displayName": scopeType, "description": scopeType, "isOrganizationDefault": false,
		"scopeId": p.scope, "scopeType": scopeType, "lastModifiedDateTime": nil, "lastModifiedBy": object{"displayName": nil, "id": nil},
	}
	if rules != nil {
		body["rules"] = ruleList(rules)
	}
	return body
}

// serveGraphPolicy serves a policy, or with rest "rules/{id}" the write of one rule.
func (a *Azure) serveGraphPolicy(c *call, id string, rest []string) reply {
	p := a.pim.byID[id]
	if p == nil || p.isARM() || c.method == http.MethodGet && id != p.id() {
		return pimOldID.graph(c)
	}
	if fault := a.checkPIMGroup(c.view, p.scope); p.isGroup() && fault != nil {
		return fault.graph(c)
	}
	oneRule := len(rest) == 2 && rest[0] == "rules"
	switch {
	case c.method == http.MethodGet && len(rest) == 0 && c.query.Has("$expand"):
		return okReply(p.graphWire(id, p.rules.in(c.view)))
	case c.method == http.MethodGet && len(rest) == 0:
		return okReply(p.graphWire(id, nil))
	case c.method != http.MethodPatch || len(rest) > 0 && !oneRule:
		return notSimulated(c)
	case a.cfg.PIM.ReadOnly:
		permission := "RoleManagementPolicy.ReadWrite.Directory"
		if p.isGroup() {
			permission = "RoleManagementPolicy.ReadWrite.AzureADGroup"
		}
		return hiddenError(c, http.StatusForbidden, "PermissionScopeNotGranted", "Authorization failed due to missing permission scope "+permission+".")
	}

	var body struct {
		ID    string
		Rules []json.RawMessage
	}
	if !c.decode(&body) || oneRule && body.ID != rest[1] {
		return pimInvalid.graph(c)
	}
	if oneRule {
		body.Rules = []json.RawMessage{c.body}
	}
	switch id, fault := a.writePIM(c, p, id, body.Rules); {
	case fault != nil:
		return fault.graph(c)
	case !oneRule:
		return okReply(p.graphWire(id, nil))
	case a.cfg.PIM.NoContent:
		return reply{status: http.StatusNoContent}
	}
	return okReply(body.Rules[0])
}

// requestSchedule keeps nothing of the request but its effect on the policies: it onboards the group.
func (a *Azure) requestSchedule(c *call) reply {
	var body struct{ AccessID, GroupID, PrincipalID, Action string }
	if !c.decode(&body) || body.AccessID != "member" && body.AccessID != "owner" || body.PrincipalID == "" || body.Action == "" {
		return graphError(c, http.StatusBadRequest, "BadRequest", "The request needs accessId, groupId, principalId and action.")
	}
	if fault := a.checkPIMGroup(c.view, body.GroupID); fault != nil {
		return fault.graph(c)
	}
	if p := a.pimPolicy(body.GroupID, body.AccessID); !p.onboarded() {
		a.onboard(p)
	}
	c.changed = true
	id := a.newGUID()
	return jsonReply(http.StatusCreated, object{
		"id": id, "status": "Provisioned", "action": body.Action, "accessId": body.AccessID, "groupId": body.GroupID,
		"principalId": body.PrincipalID, "targetScheduleId": body.GroupID + "_" + body.AccessID + "_" + id,
	})
}
