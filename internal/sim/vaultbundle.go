package sim

import "time"

func (c vaultCall) url(v itemVersion) string { return c.vault.url + c.collection + "/" + v.Name }

func (c vaultCall) versionURL(v itemVersion) string { return c.url(v) + "/" + v.Version }

// unixTime is a time as a vault's data plane gives it, in whole seconds.
func (c vaultCall) unixTime(t time.Time) int64 { return c.azure.clock(t).Unix() }

// metadata is what every description of a version has, whatever its ID looks like.
func (c vaultCall) metadata(v itemVersion) object {
	attributes := object{
		"enabled": !v.Disabled, "created": c.unixTime(v.Created), "updated": c.unixTime(v.Updated),
		"recoveryLevel": c.vault.recoveryLevel(),
	}
	if v.NotBefore != nil {
		attributes["nbf"] = v.NotBefore
	}
	if v.Expires != nil {
		attributes["exp"] = v.Expires
	}
	body := object{"attributes": attributes}
	if v.ContentType != nil {
		body["contentType"] = v.ContentType
	}
	if v.Tags != nil {
		body["tags"] = v.Tags
	}
	return body
}

// bundle describes a version without a secret's value.
func (c vaultCall) bundle(v itemVersion) object {
	body := c.metadata(v)
	if c.collection == keys {
		body["key"] = object{"kid": c.versionURL(v), "kty": "RSA"}
	} else {
		body["id"] = c.versionURL(v)
	}
	return body
}

func (c vaultCall) bundleWithValue(v itemVersion) reply {
	body := c.bundle(v)
	if c.collection == secrets {
		body["value"] = v.Value
	}
	return okReply(body)
}

// row describes a version in a list, under the given ID.
func (c vaultCall) row(v itemVersion, id string) object {
	body := c.metadata(v)
	if c.collection == keys {
		body["kid"] = id
	} else {
		body["id"] = id
	}
	return body
}

func itemList(rows []object) reply { return okReply(object{"value": orEmpty(rows), "nextLink": nil}) }

// withDeletion adds to the bundle or row of a deleted item.
func (c vaultCall) withDeletion(i item, body object) object {
	body["recoveryId"] = c.vault.url + deletedPrefix + c.collection + "/" + i.newest().Name
	body["deletedDate"] = c.unixTime(i.deleted)
	body["scheduledPurgeDate"] = c.unixTime(i.deleted.Add(c.vault.retention()))
	return body
}
