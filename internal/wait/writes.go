package wait

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/token"
)

// Observe learns what it can from an answer: who has signed in, and what was written. It sends nothing
// and reads no stream. resp.Request must be set.
func (e *Engine) Observe(resp *http.Response) {
	m, req := e.memory, resp.Request
	if listen, ok := req.Context().Value(listenerKey{}).(func(*http.Response)); ok && !client.Bypassed(req.Context()) {
		listen(resp)
	}
	who := m.claims(req).Identity
	if refusal.IsRead(req.Method) {
		if op, ok := m.polls.Get(m.pollKey(req.URL.Path)); ok {
			m.observePoll(op, resp)
		}
		return
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return
	}
	switch id := scope.Nearest(req.URL.Path); {
	case refusal.IsTokenRequest(req):
		m.apps.Put("", true)
		m.signedIn.Store(true)
	case id == "" && isDirectory(req):
		m.observeDirectory(who, resp)
	case !id.Equal(scope.Scope(strings.TrimRight(req.URL.Path, "/"))) || id == scope.Root:
	case req.Method == http.MethodDelete:
		m.forget(who, id)
	case req.Method == http.MethodPut, req.Method == http.MethodPatch:
		m.observeWrite(who, id, resp)
	}
}

func (m *memory) forget(who token.Identity, id scope.Scope) {
	m.written.Put(m.key(who, string(id)), write{at: time.Now(), deleted: true})
	m.births.Delete(m.key(who, string(id)))
	if id.Is("Microsoft.Authorization/roleDefinitions") {
		m.roles.Delete(m.key(who, id.Name()))
	}
}

func (m *memory) observeWrite(who token.Identity, id scope.Scope, resp *http.Response) {
	req := resp.Request
	if req.Method == http.MethodPut {
		m.written.Put(m.key(who, string(id)), write{at: time.Now(), created: true})
	} else if _, known := m.current(who, string(id)); !known {
		m.written.Put(m.key(who, string(id)), write{at: time.Now()})
	}
	for _, header := range []string{"Location", "Azure-Asyncoperation"} {
		for _, link := range resp.Header[header] {
			if poll, err := url.Parse(link); err == nil && poll.Path != "" {
				m.polls.Put(m.pollKey(poll.Path), operation{who, id})
			}
		}
	}

	switch parent := id.Parent(); {
	case id.IsGroup():
		if resp.StatusCode != http.StatusOK { // 200: it was there already
			m.noteBirth(who, id)
		}
	case parent.IsGroup() && id.Equal(parent+"/subscriptions/"+scope.Scope(id.Name())):
		m.noteBirth(who, scope.Scope("/subscriptions/"+id.Name()))
	case id.Is("Microsoft.Subscription/aliases"):
		m.noteBirth(who, id)
		op := operation{who, id}
		m.polls.Put(m.pollKey(req.URL.Path), op) // the subscription's ID may come only with a later GET
		m.observePoll(op, resp)
	case id.Is("Microsoft.Authorization/roleAssignments"), id.Is("Microsoft.Authorization/roleAssignmentScheduleRequests"):
		m.observeAssignment(who, id, req)
	case id.Is("Microsoft.Authorization/roleDefinitions"):
		var definition struct{ Properties rbac.Role }
		if guid, ok := scope.GUID(id.Name()); ok && refusal.DecodeRequest(req, &definition) {
			role := &definition.Properties
			role.ID, role.Type, role.UpdatedOn = guid, "CustomRole", time.Now()
			m.roles.Put(m.key(who, guid), role)
		}
	case id.Is("Microsoft.KeyVault/vaults"):
		m.observeAccessPolicies(who, id, req)
	case parent.Is("Microsoft.KeyVault/vaults") && !strings.EqualFold(id.Name(), "remove"):
		m.observeAccessPolicies(who, parent, req)
	}
}

func (m *memory) observeAssignment(who token.Identity, id scope.Scope, req *http.Request) {
	var assignment struct {
		Properties struct{ PrincipalID, RoleDefinitionID, RequestType string }
	}
	if !refusal.DecodeRequest(req, &assignment) {
		return
	}
	p := assignment.Properties
	principal, _ := scope.GUID(p.PrincipalID)
	role, _ := scope.TrailingGUID(p.RoleDefinitionID)
	grants := p.RequestType == "" || strings.EqualFold(p.RequestType, "SelfActivate") || strings.EqualFold(p.RequestType, "AdminAssign")
	if principal != "" && role != "" && grants {
		m.noteGrant(grant{change{id.Parent(), time.Now()}, who, id, principal, role})
	}
}

func (m *memory) observeAccessPolicies(who token.Identity, vault scope.Scope, req *http.Request) {
	var sent struct {
		Properties struct{ AccessPolicies []struct{ ObjectID string } }
	}
	if !refusal.DecodeRequest(req, &sent) {
		return
	}
	for _, policy := range sent.Properties.AccessPolicies {
		// A vault may list a thousand principals. The writer's own refusals are the ones that come by here.
		if principal, ok := scope.GUID(policy.ObjectID); ok && (who.Object == "" || who.Object == principal) {
			m.noteGrant(grant{change{vault, time.Now()}, who, vault, principal, ""})
		}
	}
}

// observePoll cancels a write whose operation has failed, and learns a new subscription's ID.
func (m *memory) observePoll(op operation, resp *http.Response) {
	if resp.StatusCode >= http.StatusBadRequest {
		// A Location poll reports failure by its status. A refused or throttled poll says nothing.
		err := refusal.AsError(resp)
		if r := refusal.FromError(err); !refusal.Transient(err) && resp.StatusCode != http.StatusUnauthorized &&
			resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusNotFound && (r == nil || r.Finished) {
			m.forget(op.who, op.target)
		}
		return
	}
	afterRead(resp, func(body []byte) {
		if refusal.Failed(body) {
			m.forget(op.who, op.target)
			return
		}
		var poll struct {
			Properties struct{ SubscriptionID string }
		}
		_ = json.Unmarshal(body, &poll) // any other shape tells us nothing
		if id, ok := scope.GUID(poll.Properties.SubscriptionID); ok && op.target.Is("Microsoft.Subscription/aliases") {
			if subscription := scope.Scope("/subscriptions/" + id); m.birth(op.who, subscription) == nil {
				m.noteBirth(op.who, subscription)
				m.written.Put(m.key(op.who, string(subscription)), write{at: time.Now(), created: true})
			}
		}
	})
}

func isDirectory(req *http.Request) bool {
	return strings.HasPrefix(req.URL.Path, "/v1.0/") || strings.HasPrefix(req.URL.Path, "/beta/")
}

// directoryObject returns the ID of the Graph object that req is for, or "".
func directoryObject(req *http.Request) string {
	if id, ok := scope.TrailingGUID(req.URL.Path); ok && isDirectory(req) {
		return id
	}
	return ""
}

func (m *memory) observeDirectory(who token.Identity, resp *http.Response) {
	if id := directoryObject(resp.Request); id != "" && resp.Request.Method == http.MethodDelete {
		m.written.Put(m.key(who, id), write{at: time.Now(), deleted: true})
	}
	if resp.StatusCode == http.StatusCreated {
		afterRead(resp, func(body []byte) {
			var object struct{ ID string }
			_ = json.Unmarshal(body, &object) // any other shape tells us nothing
			if id, ok := scope.GUID(object.ID); ok {
				m.written.Put(m.key(who, id), write{at: time.Now(), created: true})
			}
		})
	}
}

// afterRead passes on a successful response's body: now if it is in memory, or else as the caller finishes reading it.
func afterRead(resp *http.Response, use func([]byte)) {
	if body, ok := refusal.Downloaded(resp); ok {
		use(body)
	} else if resp.Body != nil {
		resp.Body = &overheard{ReadCloser: resp.Body, use: use}
	}
}

type overheard struct {
	io.ReadCloser
	heard []byte
	use   func([]byte) // nil once called
}

func (o *overheard) Read(p []byte) (int, error) {
	n, err := o.ReadCloser.Read(p)
	if o.use != nil && len(o.heard) < refusal.MaxBody {
		// A JSON decoder stops at the last brace, and may never read as far as EOF.
		if o.heard = append(o.heard, p[:n]...); err != nil || n > 0 && p[n-1] == '}' && json.Valid(o.heard) {
			o.use(o.heard)
			o.use, o.heard = nil, nil
		}
	}
	return n, err
}
