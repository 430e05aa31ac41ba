package sim

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

func (a *Azure) serveGraph(c *call) reply {
	if c.checkToken(a.hosts.graph) != tokenAccepted {
		return graphError(c, http.StatusUnauthorized, "InvalidAuthenticationToken", "Access token validation failure.")
	}
	if len(c.segments) < 2 || c.segments[0] != "v1.0" {
		return notSimulated(c)
	}
	switch collection := strings.ToLower(c.segments[1]); collection {
	case "directoryobjects", "groups", "users", "serviceprincipals":
		return a.serveDirectory(c, collection)
	case "policies", "identitygovernance":
		return a.serveGraphPIM(c)
	}
	return notSimulated(c)
}

func graphError(c *call, status int, code, format string, args ...any) reply {
	const requestID = "00000000-0000-4000-8000-000000000000"
	return detailedError(status, code, object{
		"code": code, "message": fmt.Sprintf(format, args...),
		"innerError": object{"date": c.now.UTC().Format("2006-01-02T15:04:05"), "request-id": requestID, "client-request-id": requestID},
	})
}

// graphTypes holds Graph's names for the kinds of principal. A kind's collection is its plural.
var graphTypes = map[PrincipalType]string{ServicePrincipal: "servicePrincipal", User: "user", SecurityGroup: "group"}

func (a *Azure) serveDirectory(c *call, collection string) reply {
	if len(c.segments) == 2 && collection == "groups" && c.method == http.MethodPost {
		return a.createDirectoryGroup(c)
	}
	if len(c.segments) != 3 || c.method != http.MethodGet && c.method != http.MethodDelete {
		return notSimulated(c)
	}
	id := c.segments[2]
	p := a.principals[strings.ToLower(id)]
	switch {
	case a.cfg.Quirks.DirectoryForbidden:
		return graphError(c, http.StatusForbidden, "Authorization_RequestDenied", "Insufficient privileges to complete the operation.")
	case !validGUID.MatchString(id):
		return graphError(c, http.StatusBadRequest, "Request_BadRequest", "Invalid object identifier '%s'.", id)
	case p == nil || p.deleted || !c.sees(p.known) ||
		collection != "directoryobjects" && !strings.EqualFold(collection, graphTypes[p.Type]+"s"):
		return graphError(c, http.StatusNotFound, "Request_ResourceNotFound",
			"Resource '%s' does not exist or one of its queried reference-property objects are not present.", id)
	case c.method == http.MethodDelete:
		p.deleted, c.changed = true, true
		return reply{status: http.StatusNoContent}
	}
	body := a.directoryObject(c, p)
	if collection == "directoryobjects" {
		body["@odata.type"] = "#microsoft.graph." + graphTypes[p.Type]
	}
	return okReply(body)
}

func (a *Azure) createDirectoryGroup(c *call) reply {
	var body struct{ DisplayName string }
	if !c.decode(&body) || body.DisplayName == "" {
		return graphError(c, http.StatusBadRequest, "Request_BadRequest", "A value is required for property 'displayName' of resource 'Group'.")
	}
	p := a.addPrincipal(Principal{Type: SecurityGroup, DisplayName: body.DisplayName, Lag: a.cfg.Lags.Principal})
	c.changed = true
	return jsonReply(http.StatusCreated, a.directoryObject(c, p))
}

func (a *Azure) directoryObject(c *call, p *principal) object {
	body := object{
		"@odata.context": a.GraphURL() + "/v1.0/$metadata#" + c.segments[1] + "/$entity",
		"id":             p.ID, "displayName": p.DisplayName,
		"createdDateTime": p.created.UTC().Format(time.RFC3339), "deletedDateTime": nil,
	}
	if p.Type == ServicePrincipal {
		body["appId"] = p.AppID
	}
	return body
}

type directoryState struct{}
