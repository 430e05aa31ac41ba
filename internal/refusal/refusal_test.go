package refusal_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/report"
)

// The answers in this file are written for it, in the services' shapes.
const (
	oid    = "11111111-2222-3333-4444-555555555555"
	rg     = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/rg"
	arm    = "PUT https://management.azure.com" + rg + "/providers/A.B/c/d"
	poll   = "GET https://management.azure.com/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/providers/A.B/locations/l/operations/1"
	vault  = "GET https://kv.vault.azure.net/secrets/s"
	blob   = "GET https://st.blob.core.windows.net/c/b"
	graph  = "POST https://graph.microsoft.com/v1.0/groups"
	login  = "POST https://login.microsoftonline.com/t/oauth2/v2.0/token"
	client = "The client 'x' with object id '" + oid + "' "
	lacks  = client + "does not have authorization to perform action 'A.B/c/write' over scope '" + rg + "'."
)

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

func body(code, message string) string {
	return `{"error":{"code":"` + code + `","message":` + quote(message) + `}}`
}

func inner(code, message string) string {
	return `{"error":{"code":"Forbidden","message":` + quote(message) + `,"innererror":{"code":"` + code + `"}}}`
}

// answer makes the error for a response. Headers are names and values in turn.
func answer(request string, status int, body string, headers ...string) error {
	method, url, _ := strings.Cut(request, " ")
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: httptest.NewRequest(method, url, nil)}
	for i := 0; i < len(headers); i += 2 {
		resp.Header.Set(headers[i], headers[i+1])
	}
	return refusal.AsError(resp)
}

func TestKinds(t *testing.T) {
	for want, answers := range map[reason.Reason][]error{
		reason.AccessRefused: {
			answer(arm, 403, body("AuthorizationFailed", lacks)),
			answer(arm, 403, "\uFEFF"+body("authorizationfailed", "")),
			answer(arm, 403, body("AuthorizationFailed", client+"does not have authorization or an ABAC condition not fulfilled")),
			answer(arm, 400, body("LinkedAccessCheckFailed", lacks)),
			answer(arm, 403, body("InvalidTemplateDeployment", "Authorization failed for template resource 'd'.")),
			answer(arm, 400, body("BadRequest", "Reader level access is required on the management group or group ancestors.")),
			answer(arm, 400, body("ProviderError", "The vault said: "+inner("ForbiddenByRbac", "no"))),
			answer(arm, 400, body("InsufficientPermissions", "")),
			answer("HEAD https://management.azure.com"+rg, 403, ""),
			answer(vault, 403, inner("ForbiddenByRbac", "DenyAssignmentId: null\r\n")),
			answer(blob, 403, "", "x-ms-error-code", "AuthorizationPermissionMismatch"),
			answer(blob, 403, "<Error><Code>AuthorizationPermissionMismatch</Code></Error>"),
			answer(blob+"?sig=s&skoid=o", 403, "", "x-ms-error-code", "AuthorizationPermissionMismatch"),
			answer("GET https://c.azconfig.io/kv", 403, ""),
			answer("GET https://n.servicebus.windows.net/q", 401, "<Error><Code>401</Code><Detail>Send claims are required.</Detail></Error>"),
		},
		reason.AccessPolicy: {answer(vault, 403, inner("AccessDenied", "")), answer(vault, 403, inner("ForbiddenByPolicy", ""))},
		reason.ServiceRole: {
			answer("GET https://c.documents.azure.com/dbs", 403, `{"code":"Forbidden"}`, "x-ms-substatus", "5301"),
			answer("GET https://h.managedhsm.azure.net/keys", 403, body("AccessDenied", "Not authorized to access Microsoft.KeyVault/managedHsm/keys/create")),
		},
		reason.ResourceIdentity: {
			answer(arm, 400, body("KeyVaultAccessForbidden", "")),
			answer(arm, 400, `{"code":"CustomKubeletIdentityMissingPermissionError"}`),
			answer(poll, 200, body("ContainerAppOperationError", "unable to pull image using Managed identity x for registry y")),
			answer("PUT https://management.azure.com"+rg+"/providers/Microsoft.DocumentDB/cassandraClusters/c", 400, body("BadRequest", "The service principal lacks a role.")),
		},
		reason.Directory: {
			answer(arm, 400, body("FailedIdentityOperation", "")),
			answer(poll, 200, body("BadRequest", "The provided principal ID ["+oid+"] was not found in the AAD tenant(s).")),
			answer(graph, 404, body("RoleNotFound", "")),
			answer(arm, 400, body("PrincipalNotFound", "")),
			answer(arm, 400, body("BadRequest", "Details: AADSTS700016: not found")),
			answer(graph, 404, body("Request_ResourceNotFound", "")),
			answer(graph, 400, body("Request_BadRequest", "The appId does not reference a valid application object.")),
			answer(graph, 403, body("Authorization_RequestDenied", "the backing application of the service principal being created must")),
		},
		reason.SignIn: {answer(login, 400, `{"error":"invalid_request","error_description":"AADSTS70021: none"}`)},
		reason.Replication: {
			answer(arm, 400, body("RoleDefinitionDoesNotExist", "")),
			answer(arm, 400, body("InvalidCreatePolicyAssignmentRequest", "allow time for the hierarchy changes to apply")),
		},
		reason.Transition: {answer(vault, 409, inner("ObjectIsBeingRecovered", ""))},
		reason.NotFound:   {answer(vault, 404, ""), answer(arm, 404, body("SubscriptionNotFound", "")), answer(arm, 404, body("ResourceGroupNotFound", ""))},
		reason.NoSuchHost: {&net.OpError{Err: &net.DNSError{Name: "kv.vault.azure.net", IsNotFound: true}}},
		reason.InUse: {
			answer(vault, 409, inner("ObjectIsDeletedButRecoverable", "")),
			answer("POST https://kv.vault.azure.net/secrets/restore?api-version=7.4", 409, body("Conflict", "")),
			answer(arm, 409, body("VaultAlreadyExists", "")),
			answer(arm, 409, body("RoleAssignmentExists", "")),
			answer(arm, 409, body("RoleDefinitionHasAssignments", "")),
			answer(graph, 400, body("CannotDeleteOrUpdateEnabledEntitlement", "Permission cannot be deleted or updated unless disabled first.")),
		},
		reason.NotRegistered: {answer(arm, 409, body("MissingSubscriptionRegistration", "")), answer(arm, 409, body("SubscriptionNotRegistered", ""))},
		reason.Forbidden: {
			answer("GET https://bucket.example/x", 403, "<Error><Code>AccessDenied</Code></Error>"),
			answer("GET https://c.azconfig.io/kv", 403, "<html>"),
			answer("GET https://s.search.windows.net/indexes", 401, ""),
		},
		reason.ConcurrentWrite: {
			answer(graph, 409, body("Directory_ConcurrencyViolation", "")),
			answer(arm, 409, body("ConcurrentFederatedIdentityCredentialsWritesForSingleManagedIdentity", "")),
			answer(arm, 409, body("ConflictError", "The vault has changed from the point the operation began.")),
		},
		reason.JustActivated: {answer(arm, 400, body("ActiveDurationTooShort", ""))},
		reason.Unavailable:   {answer(arm, 429, body("FailedIdentityOperation", ""))},
		reason.DenyAssignment: {
			answer(arm, 403, body("DenyAssignmentAuthorizationFailed", "")),
			answer(arm, 403, body("LinkedAuthorizationFailed", "it is blocked by deny assignments")),
			answer(vault, 403, inner("ForbiddenByRbac", "DenyAssignmentId: "+oid)),
		},
		reason.ConditionNotMet: {answer(arm, 403, body("AuthorizationFailed", client+"has an authorization with ABAC condition that is not fulfilled"))},
		reason.Firewall: {
			answer(vault, 403, inner("ForbiddenByConnection", "")),
			answer(blob, 403, "", "x-ms-error-code", "AuthorizationFailure"),
			answer("GET https://c.azconfig.io/kv", 403, `{"type":"https://azconfig.io/errors/ip-address-rejected"}`),
		},
		reason.WrongTenant: {answer(arm, 401, body("InvalidAuthenticationTokenTenant", "")), answer(vault, 401, body("Unauthorized", "AKV10032: issuer"))},
		reason.AzurePolicy: {
			answer(arm, 400, `{"error":{"code":"InvalidTemplateDeployment","details":[{"code":"RequestDisallowedByPolicy"}]}}`),
			answer(vault, 403, inner("ForbiddenByGovernancePolicy", "")),
		},
		reason.MFARequired:   {answer(arm, 403, body("RequestDisallowedByPolicy", "without authenticating through MFA"))},
		reason.Licence:       {answer(graph, 400, body("AadPremiumLicenseRequired", ""))},
		reason.APIPermission: {answer(graph, 403, body("UnknownError", `{"errorCode":"PermissionScopeNotGranted"}`))},
		reason.Locked:        {answer(arm, 409, body("ScopeLocked", ""))},
		reason.Unsupported: {
			answer(vault, 403, inner("ForbiddenByPolicy", "requires the on-behalf-of flow")),
			answer("POST https://c.documents.azure.com/dbs", 403, "", "x-ms-substatus", "5300"),
		},
		reason.BadCredential: {answer(login, 401, `{"error_description":"AADSTS7002138: case"}`)},
		"": {
			answer(arm, 403, ""),
			answer(arm, 401, body("ExpiredAuthenticationToken", "")),
			answer(arm, 400, body("InvalidTemplateDeployment", "the quota is used up")),
			answer(arm, 403, body("AuthorizationFailed", "A.B provider must be registered")),
			answer(arm, 400, body("DeploymentFailed", body("AuthorizationFailed", lacks))),
			answer(arm, 500, body("InternalError", body("AuthorizationFailed", lacks))),
			answer(vault, 403, inner("SecretDisabled", "")),
			answer(vault, 403, body("Forbidden", `Operation "purge" is not allowed because purge protection is enabled.`)),
			answer(vault, 401, body("Unauthorized", ""), "WWW-Authenticate", "Bearer authorization=x"),
			answer(arm, 429, body("PrincipalNotFound", "")),
			answer(arm, 400, body("BadRequest", "The service principal is malformed.")),
			answer(arm, 400, body("UnmatchedPrincipalType", "")),
			answer(blob+"?sig=s", 403, "", "x-ms-error-code", "AuthorizationPermissionMismatch"),
			assert.AnError,
		},
	} {
		for i, err := range answers {
			var got reason.Reason
			if r := refusal.FromError(err); r != nil {
				got = r.Reason
			}
			assert.Equal(t, want, got, "answer %d: %v", i, err)
		}
	}
}

func TestFields(t *testing.T) {
	type needs = []refusal.Need
	for name, c := range map[string]struct {
		err  error
		want needs
	}{
		"plain": {answer(arm, 403, body("AuthorizationFailed", lacks)), needs{{Action: "A.B/c/write", Scope: rg}}},
		"linked": {answer(arm, 403, body("LinkedAuthorizationFailed", client+"has permission to perform action 'A.B/c/write' on scope '/x'; however, "+
			"it does not have permission to perform action(s) 'A.B/e/join,A.B/f/join' on the linked scope(s) '/e, /f' (respectively)")),
			needs{{Action: "A.B/e/join", Scope: "/e"}, {Action: "A.B/f/join", Scope: "/f"}}},
		"template": {answer(arm, 400, body("InvalidTemplateDeployment", "Authorization failed for template resource 'e'. "+client+
			"does not have permission to perform action 'A.B/e/write' at scope '/e'.:"+client+"does not have permission to perform action 'A.B/f/write' at scope '/f'.")),
			needs{{Action: "A.B/e/write", Scope: "/e"}, {Action: "A.B/f/write", Scope: "/f"}}},
		"vault, quoted by a provider": {answer(arm, 400, body("Failed", "Got "+inner("ForbiddenByRbac", "appid=a;oid="+oid+"\r\nAction: 'K.V/get'\r\nResource: '/v'\r\n"))),
			needs{{Action: "K.V/get", Scope: "/v", Data: true}}},
		"localised": {answer(arm, 403, body("AuthorizationFailed", `Der Client "99999999-2222-3333-4444-555555555555" mit der Objekt-ID "`+oid+
			`" darf die Aktion "A.B/c/write" im Bereich "`+rg+`" nicht ausführen.`)), needs{{Action: "A.B/c/write", Scope: rg}}},
	} {
		r := refusal.FromError(c.err)
		require.NotNil(t, r, name)
		assert.Equal(t, oid, r.Principal, name)
		assert.Equal(t, c.want, r.Needs, name)
	}
}

func TestRefusedPollIsNotAFinishedOperation(t *testing.T) {
	read := strings.Replace(lacks, "/write", "/read", 1)
	for _, c := range []struct {
		err            error
		poll, finished bool
	}{
		{answer(poll, 403, body("AuthorizationFailed", read)), true, false},
		{answer(poll, 403, body("AuthorizationFailed", lacks)), false, true},
		{answer(poll, 400, body("PrincipalNotFound", "")), false, true},
		{answer(poll, 200, `{"status":"Failed",`+body("AuthorizationFailed", read)[1:]), false, true},
		{answer("GET https://management.azure.com/subscriptions/s/resourceGroups/operations/providers/A.B/c/d", 403, body("AuthorizationFailed", read)), false, false},
	} {
		r := refusal.FromError(c.err)
		assert.Equal(t, []bool{c.poll, c.finished}, []bool{r.Poll, r.Finished}, c.err)
	}
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, headers := range map[time.Duration][]string{
			300 * time.Second:         {"Retry-After", "300"},
			20 * time.Millisecond:     {"Retry-After", "300", "x-ms-retry-after-ms", "20"},
			time.Hour:                 {"Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)},
			(1<<31 - 1) * time.Second: {"Retry-After", "99999999999999999999"},
			0:                         {"Retry-After", "-5"},
		} {
			assert.Equal(t, want, refusal.RetryAfter(refusal.Response(answer(arm, 429, "", headers...))))
		}
	})
}

func TestShownCodeStopsBeforeAQuery(t *testing.T) {
	assert.Equal(t, "Request_Bad.Code-1", report.Code("Request_Bad.Code-1?sig=secret"))
}

func TestOnlyKnownFaultsAreTransient(t *testing.T) {
	wrapped := func(err error) error { return &url.Error{Op: "Get", URL: "https://host.example", Err: err} }
	for _, err := range []error{
		answer(arm, 429, ""), answer(arm, 503, ""), wrapped(io.EOF), wrapped(&net.OpError{Err: syscall.ECONNREFUSED}),
		wrapped(context.DeadlineExceeded), wrapped(errors.New("http2: client connection lost")), refusal.Fault("ours"),
	} {
		assert.True(t, refusal.Transient(err), err)
	}
	for _, err := range []error{nil, answer(arm, 403, ""), answer(arm, 501, ""), assert.AnError, wrapped(assert.AnError), context.Canceled} {
		assert.False(t, refusal.Transient(err), err)
	}
}

func TestRetryAfterDateIsOnTheServicesClock(t *testing.T) {
	there := time.Now().Add(-time.Hour).UTC()
	throttled := answer(arm, 429, "", "Date", there.Format(http.TimeFormat), "Retry-After", there.Add(time.Minute).Format(http.TimeFormat))
	assert.InDelta(t, time.Minute, refusal.RetryAfter(refusal.Response(throttled)), float64(time.Second))
}
