package sim

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Item describes a secret, key or certificate.
type Item struct {
	Name     string
	Value    string // of a secret
	Disabled bool
}

// An item has one version, and no key material.
type item struct {
	Item
	collection, version string
	created             time.Time
}

type itemKey struct{ collection, name string }

// AddSecret puts a secret in the vault with that name or ID.
func (a *Azure) AddSecret(vault string, i Item) { a.addItem(vault, secrets, i) }

// AddKey puts a key in the vault with that name or ID.
func (a *Azure) AddKey(vault string, i Item) { a.addItem(vault, keys, i) }

// AddCertificate puts a certificate in the vault with that name or ID.
func (a *Azure) AddCertificate(vault string, i Item) { a.addItem(vault, certificates, i) }

func (a *Azure) addItem(vault, collection string, i Item) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.putItem(a.mustVault(vault), collection, i)
}

func (a *Azure) putItem(v *vault, collection string, spec Item) *item {
	i := &item{spec, collection, strings.ReplaceAll(a.newGUID(), "-", ""), time.Now()}
	v.items[itemKey{collection, strings.ToLower(spec.Name)}] = i
	return i
}

// A vaultCall is a data-plane request that was allowed.
type vaultCall struct {
	*call
	azure *Azure
	vault *vault
	itemRef
}

var (
	validItemName = regexp.MustCompile(`^[0-9A-Za-z-]{1,127}$`)
	itemNouns     = map[string]string{secrets: "Secret", keys: "Key", certificates: "Certificate"}
)

func (c vaultCall) key() itemKey { return itemKey{c.collection, strings.ToLower(c.name)} }

func (c vaultCall) url(i *item) string { return c.vault.url + i.collection + "/" + i.Name }

func (c vaultCall) checkName() reply {
	if validItemName.MatchString(c.name) {
		return reply{}
	}
	return errorReply(http.StatusBadRequest, "BadParameter", "The request URI contains an invalid name: %s", c.name)
}

// withItem answers with use, or with 404 if the name or version is missing.
func (c vaultCall) withItem(use func(*item) reply) reply {
	if r := c.checkName(); r.refused() {
		return r
	}
	i, noun := c.vault.items[c.key()], itemNouns[c.collection]
	if i == nil || c.version != "" && c.version != i.version {
		return errorReply(http.StatusNotFound, noun+"NotFound", "A %s with (name/id) %s was not found in this key vault.",
			strings.ToLower(noun), c.name)
	}
	return use(i)
}

func (c vaultCall) disabled(operation string) reply {
	noun := itemNouns[c.collection]
	return vaultForbidden(noun+"Disabled", "Operation %s is not allowed on a disabled %s.", operation, strings.ToLower(noun))
}

func (i *item) attributes() object {
	return object{"enabled": !i.Disabled, "created": i.created.Unix(), "updated": i.created.Unix(), "recoveryLevel": "Recoverable+Purgeable"}
}

// bundle describes an item without a secret's value.
func (c vaultCall) bundle(i *item) object {
	id := c.url(i) + "/" + i.version
	if i.collection == keys {
		return object{"key": object{"kid": id, "kty": "RSA"}, "attributes": i.attributes()}
	}
	return object{"id": id, "attributes": i.attributes()}
}

func (c vaultCall) bundleWithValue(i *item) reply {
	body := c.bundle(i)
	if i.collection == secrets {
		body["value"] = i.Value
	}
	return okReply(body)
}

func (c vaultCall) get() reply {
	return c.withItem(func(i *item) reply {
		if i.Disabled && i.collection == secrets {
			return c.disabled("get")
		}
		return c.bundleWithValue(i)
	})
}

// list serves a collection, and the versions of one name, where a missing name gives an empty list.
func (c vaultCall) list() reply {
	var items []*item
	for key, i := range c.vault.items {
		if key.collection == c.collection && (c.name == "" || key == c.key()) {
			items = append(items, i)
		}
	}
	slices.SortFunc(items, func(x, y *item) int { return strings.Compare(x.Name, y.Name) })
	rows, field := []object{}, "id"
	if c.collection == keys {
		field = "kid"
	}
	for _, i := range items {
		id := c.url(i)
		if c.name != "" {
			id += "/" + i.version
		}
		rows = append(rows, object{field: id, "attributes": i.attributes()})
	}
	return okReply(object{"value": rows, "nextLink": nil})
}

type itemRequest struct {
	Value      string
	Attributes struct{ Enabled *bool }
}

func (r itemRequest) applyTo(i *item) {
	if enabled := r.Attributes.Enabled; enabled != nil {
		i.Disabled = !*enabled
	}
}

func (c vaultCall) set() reply {
	var body itemRequest
	if r := c.checkName(); r.refused() {
		return r
	}
	if !c.decode(&body) {
		return invalidContent()
	}
	i := c.azure.putItem(c.vault, c.collection, Item{Name: c.name, Value: body.Value})
	body.applyTo(i)
	c.changed = true
	return c.bundleWithValue(i)
}

func (c vaultCall) update() reply {
	return c.withItem(func(i *item) reply {
		var body itemRequest
		if !c.decode(&body) {
			return invalidContent()
		}
		body.applyTo(i)
		c.changed = true
		return okReply(c.bundle(i))
	})
}

func (c vaultCall) remove() reply {
	return c.withItem(func(i *item) reply {
		delete(c.vault.items, c.key())
		c.changed = true
		return okReply(c.bundle(i))
	})
}

func (c vaultCall) backup() reply {
	return c.withItem(func(i *item) reply {
		return okReply(object{"value": base64.RawURLEncoding.EncodeToString([]byte("backup of " + i.Name))})
	})
}

// getPolicy serves a key's rotation policy and a certificate's policy.
func (c vaultCall) getPolicy() reply {
	return c.withItem(func(i *item) reply { return okReply(object{"id": c.url(i) + "/" + lastSegment(c.path)}) })
}

// useKey hands the input back, since there is no key material.
func (c vaultCall) useKey() reply {
	return c.withItem(func(i *item) reply {
		var body itemRequest
		if !c.decode(&body) {
			return invalidContent()
		}
		if i.Disabled {
			return c.disabled(lastSegment(c.path))
		}
		return okReply(object{"kid": c.url(i) + "/" + i.version, "value": body.Value})
	})
}

func (c vaultCall) verify() reply {
	return c.withItem(func(*item) reply {
		var body struct{ Digest, Value string }
		return okReply(object{"value": c.decode(&body) && body.Digest == body.Value})
	})
}

func (c vaultCall) createCertificate() reply {
	if r := c.set(); r.status != http.StatusOK {
		return r
	}
	r := c.getPending()
	r.status = http.StatusAccepted
	return r
}

func (c vaultCall) getPending() reply {
	return c.withItem(func(i *item) reply {
		return okReply(object{"id": c.url(i) + "/pending", "status": "completed", "target": c.url(i)})
	})
}

func (c vaultCall) getContacts() reply {
	if len(c.vault.contacts) == 0 {
		return errorReply(http.StatusNotFound, "ContactsNotFound", "Contacts not found")
	}
	return okReply(object{"id": c.vault.url + "certificates/contacts", "contacts": c.vault.contacts})
}

func (c vaultCall) setContacts() reply {
	var body struct{ Contacts []object }
	if !c.decode(&body) || len(body.Contacts) == 0 {
		return invalidContent()
	}
	c.vault.contacts, c.changed = body.Contacts, true
	return c.getContacts()
}

func (c vaultCall) deleteContacts() reply {
	r := c.getContacts()
	c.vault.contacts, c.changed = nil, r.status == http.StatusOK
	return r
}
