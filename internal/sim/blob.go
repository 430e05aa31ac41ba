package sim

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

const accountKind = "Microsoft.Storage/storageAccounts"

// An account is minimal Blob storage. Every container exists, and a blob keeps its first maxBody bytes.
type account struct {
	id       string
	resolves time.Time
	rules    object // the network properties, as last written
	network  history[networkVerdict]
	blobs    map[string][]byte
}

// AddStorageAccount adds an account to the default resource group, and returns its resource ID and its blob endpoint,
// which resolves at once. An account that is created through Resource Manager gets an endpoint too.
func (a *Azure) AddStorageAccount(name string) (id, url string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id = ResourceGroupScope + "/providers/" + accountKind + "/" + name
	a.addResource(id)
	a.accounts[strings.ToLower(name)].resolves = time.Now()
	return id, "https://" + name + "." + a.hosts.blob + "/"
}

// openAccount follows every write of an account's record.
func (a *Azure) openAccount(r *resource) {
	name, lag := strings.ToLower(r.name), a.lags().Network
	s := a.accounts[name]
	if s == nil {
		s = &account{id: r.id, resolves: time.Now().Add(a.lags().AccountDNS), blobs: map[string][]byte{}}
		a.accounts[name] = s
		lag = 0 // the first rules hold at once
	}
	// A write keeps the rules that it leaves out, and the record goes on showing them.
	properties, _ := r.body["properties"].(object)
	s.rules = laidOver(s.rules, object{
		networkACLsProperty: properties[networkACLsProperty], publicAccessProperty: properties[publicAccessProperty],
	})
	r.body["properties"] = laidOver(properties, s.rules)
	s.network.set(a.after(lag), judgeNetwork(s.rules))
}

var blobOperations = map[string]string{
	http.MethodGet: "read", http.MethodHead: "read", http.MethodPut: "write", http.MethodDelete: "delete",
}

func (a *Azure) serveBlob(c *call, s *account) reply {
	if c.checkToken("storage.azure.com") != tokenAccepted {
		return a.blobError(c, http.StatusUnauthorized, "InvalidAuthenticationInfo", "Server failed to authenticate the request.").
			with("WWW-Authenticate", "Bearer authorization_uri=https://"+a.hosts.login+"/"+TenantID+
				"/oauth2/authorize resource_id=https://storage.azure.com")
	}
	if s.network.in(c.view) != networkAdmits {
		return a.blobError(c, http.StatusForbidden, "AuthorizationFailure", "This request is not authorized to perform this operation.")
	}
	operation, isBlob := blobOperations[c.method], len(c.segments) > 1
	if len(c.segments) == 0 || operation == "" || c.query.Has("comp") || !isBlob && c.method != http.MethodPut {
		return notSimulated(c)
	}
	if isBlob {
		operation = "blobs/" + operation
	}
	q := question{c.token, containerActions + operation, s.id + "/blobServices/default/containers/" + c.segments[0], isBlob}
	if a.decide(c.view, q).grant == nil {
		return a.blobError(c, http.StatusForbidden, "AuthorizationPermissionMismatch",
			"This request is not authorized to perform this operation using this permission.")
	}
	content, found := s.blobs[c.path]
	switch {
	case c.method == http.MethodPut:
		s.blobs[c.path], c.changed = c.body, true
		return reply{status: http.StatusCreated}
	case !found:
		return a.blobError(c, http.StatusNotFound, "BlobNotFound", "The specified blob does not exist.")
	case c.method == http.MethodDelete:
		delete(s.blobs, c.path)
		c.changed = true
		return reply{status: http.StatusAccepted}
	}
	return reply{status: http.StatusOK, body: content}.with("Content-Type", "application/octet-stream").with("x-ms-blob-type", "BlockBlob")
}

func (a *Azure) blobError(c *call, status int, code, message string) reply {
	body := fmt.Appendf(nil, `<?xml version="1.0" encoding="utf-8"?><Error><Code>%s</Code><Message>%s`+"\nTime:%s</Message></Error>",
		code, message, a.timestamp(c.now))
	return reply{status: status, body: body, code: code}.with("Content-Type", "application/xml").with("x-ms-error-code", code)
}
