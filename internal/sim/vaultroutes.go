package sim

import (
	"slices"
	"strings"
)

// The collections of a vault.
const (
	secrets      = "secrets"
	keys         = "keys"
	certificates = "certificates"
)

// deletedPrefix starts the path of a collection's deleted items.
const deletedPrefix = "deleted"

type vaultRoute struct {
	method, pattern string
	action          string // the data action, after vaultActions
	permission      string // the access policy's word for it
	needs           string // a field that the body must have
	serve           func(vaultCall) reply
}

// vaultRoutes is searched in order, so fixed segments come before names.
var vaultRoutes = []vaultRoute{
	{"GET", "certificates/contacts", "certificatecontacts/write", "managecontacts", "", vaultCall.getContacts},
	{"PUT", "certificates/contacts", "certificatecontacts/write", "managecontacts", "contacts", vaultCall.setContacts},
	{"DELETE", "certificates/contacts", "certificatecontacts/write", "managecontacts", "", vaultCall.deleteContacts},

	{"GET", "secrets", "secrets/readMetadata/action", "list", "", vaultCall.list},
	{"GET", "secrets/{name}/versions", "secrets/readMetadata/action", "list", "", vaultCall.listVersions},
	{"GET", "secrets/{name}/{version}", "secrets/getSecret/action", "get", "", vaultCall.get},
	{"PUT", "secrets/{name}", "secrets/setSecret/action", "set", "value", vaultCall.set},
	{"PATCH", "secrets/{name}/{version}", "secrets/update/action", "set", "", vaultCall.update},
	{"POST", "secrets/{name}/backup", "secrets/backup/action", "backup", "", vaultCall.backup},
	{"POST", "secrets/restore", "secrets/restore/action", "restore", "value", vaultCall.restore},
	{"DELETE", "secrets/{name}", "secrets/delete", "delete", "", vaultCall.remove},
	{"GET", "deletedsecrets", "secrets/readMetadata/action", "list", "", vaultCall.listDeleted},
	{"GET", "deletedsecrets/{name}", "secrets/readMetadata/action", "get", "", vaultCall.getDeleted},
	{"POST", "deletedsecrets/{name}/recover", "secrets/recover/action", "recover", "", vaultCall.recoverDeleted},
	{"DELETE", "deletedsecrets/{name}", "secrets/purge/action", "purge", "", vaultCall.purge},

	{"GET", "keys", "keys/read", "list", "", vaultCall.list},
	{"GET", "keys/{name}/versions", "keys/read", "list", "", vaultCall.listVersions},
	{"GET", "keys/{name}/rotationpolicy", "keyrotationpolicies/read", "getrotationpolicy", "", vaultCall.getPolicy},
	{"GET", "keys/{name}/{version}", "keys/read", "get", "", vaultCall.get},
	{"POST", "keys/{name}/create", "keys/create/action", "create", "kty", vaultCall.set},
	{"PUT", "keys/{name}", "keys/import/action", "import", "key", vaultCall.set},
	{"PATCH", "keys/{name}/{version}", "keys/update/action", "update", "", vaultCall.update},
	{"POST", "keys/{name}/backup", "keys/backup/action", "backup", "", vaultCall.backup},
	{"POST", "keys/restore", "keys/restore/action", "restore", "value", vaultCall.restore},
	{"DELETE", "keys/{name}", "keys/delete", "delete", "", vaultCall.remove},
	{"GET", "deletedkeys", "keys/read", "list", "", vaultCall.listDeleted},
	{"GET", "deletedkeys/{name}", "keys/read", "get", "", vaultCall.getDeleted},
	{"POST", "deletedkeys/{name}/recover", "keys/recover/action", "recover", "", vaultCall.recoverDeleted},
	{"DELETE", "deletedkeys/{name}", "keys/purge/action", "purge", "", vaultCall.purge},
	{"POST", "keys/{name}/{version}/encrypt", "keys/encrypt/action", "encrypt", "value", vaultCall.useKey},
	{"POST", "keys/{name}/{version}/decrypt", "keys/decrypt/action", "decrypt", "value", vaultCall.useKey},
	{"POST", "keys/{name}/{version}/wrapkey", "keys/wrap/action", "wrapKey", "value", vaultCall.useKey},
	{"POST", "keys/{name}/{version}/unwrapkey", "keys/unwrap/action", "unwrapKey", "value", vaultCall.useKey},
	{"POST", "keys/{name}/{version}/sign", "keys/sign/action", "sign", "value", vaultCall.useKey},
	{"POST", "keys/{name}/{version}/verify", "keys/verify/action", "verify", "digest", vaultCall.verify},

	{"GET", "certificates", "certificates/read", "list", "", vaultCall.list},
	{"GET", "certificates/{name}/versions", "certificates/read", "list", "", vaultCall.listVersions},
	{"GET", "certificates/{name}/policy", "certificates/read", "get", "", vaultCall.getPolicy},
	{"GET", "certificates/{name}/pending", "certificates/read", "get", "", vaultCall.getPending},
	{"GET", "certificates/{name}/{version}", "certificates/read", "get", "", vaultCall.get},
	{"POST", "certificates/{name}/create", "certificates/create/action", "create", "policy", vaultCall.createCertificate},
	{"POST", "certificates/{name}/import", "certificates/import/action", "import", "value", vaultCall.set},
	{"PATCH", "certificates/{name}/{version}", "certificates/update/action", "update", "", vaultCall.update},
	{"POST", "certificates/{name}/backup", "certificates/backup/action", "backup", "", vaultCall.backup},
	{"POST", "certificates/restore", "certificates/restore/action", "restore", "value", vaultCall.restore},
	{"DELETE", "certificates/{name}", "certificates/delete", "delete", "", vaultCall.remove},
	{"GET", "deletedcertificates", "certificates/read", "list", "", vaultCall.listDeleted},
	{"GET", "deletedcertificates/{name}", "certificates/read", "get", "", vaultCall.getDeleted},
	{"POST", "deletedcertificates/{name}/recover", "certificates/recover/action", "recover", "", vaultCall.recoverDeleted},
	{"DELETE", "deletedcertificates/{name}", "certificates/purge/action", "purge", "", vaultCall.purge},
}

// An itemRef is what a request's path names. Name and version may be empty.
type itemRef struct{ collection, name, version string }

func findVaultRoute(c *call) (vaultRoute, itemRef, bool) {
	for _, route := range vaultRoutes {
		if route.method != c.method {
			continue
		}
		if ref, ok := route.match(c.segments); ok {
			return route, ref, true
		}
	}
	return vaultRoute{}, itemRef{}, false
}

func (r vaultRoute) match(segments []string) (itemRef, bool) {
	pattern := strings.Split(r.pattern, "/")
	if len(segments) < len(pattern) { // an empty version means the latest
		pattern = slices.DeleteFunc(pattern, func(s string) bool { return s == "{version}" })
	}
	if len(segments) != len(pattern) {
		return itemRef{}, false
	}
	ref := itemRef{collection: strings.TrimPrefix(pattern[0], deletedPrefix)}
	for i, want := range pattern {
		switch {
		case want == "{name}":
			ref.name = segments[i]
		case want == "{version}":
			ref.version = segments[i]
		case !strings.EqualFold(want, segments[i]):
			return itemRef{}, false
		}
	}
	return ref, true
}
