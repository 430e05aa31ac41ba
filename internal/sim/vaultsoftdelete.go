package sim

import (
	"net/http"
	"strings"
)

// An itemPhase is where an item stands between its creation and its purge.
type itemPhase int

const (
	itemAbsent itemPhase = iota
	itemActive
	itemDeleting
	itemDeleted
	itemRecovering
	itemPurging
)

// underWay reports whether the phase ends by itself. Both GETs answer 404 until it does.
func (p itemPhase) underWay() bool {
	return p == itemDeleting || p == itemRecovering || p == itemPurging
}

// begin starts a delete, recovery or purge on every replica at once. Its end lags like any other change.
func (c vaultCall) begin(i item, during, then itemPhase) {
	i.phase = during
	c.vault.setItem(c.key(), c.azure.after(0), i)
	i.phase = then
	c.write(i)
}

func (c vaultCall) remove() reply {
	i := c.writable()
	if r := c.checkActive(i); r.refused() {
		return r
	}
	i.deleted = c.now
	c.begin(i, itemDeleting, itemDeleted)
	return okReply(c.withDeletion(i, c.bundle(i.newest())))
}

func (c vaultCall) getDeleted() reply {
	i := c.readable()
	if i.phase != itemDeleted {
		return c.deletedNotFound()
	}
	return okReply(c.withDeletion(i, c.bundle(i.newest())))
}

func (c vaultCall) listDeleted() reply {
	var rows []object
	for _, i := range c.readableItems(itemDeleted) {
		rows = append(rows, c.withDeletion(i, c.row(i.newest(), c.url(i.newest()))))
	}
	return itemList(rows)
}

func (c vaultCall) recoverDeleted() reply {
	i := c.writable()
	if i.phase == itemActive {
		return vaultError(http.StatusBadRequest, "MethodNotAllowed", "RequestNotAllowedOnNonDeletedObject",
			"%s exists already: %s", c.noun(), c.name)
	}
	if r := c.checkDeleted(i); r.refused() {
		return r
	}
	c.begin(i, itemRecovering, itemActive)
	return okReply(c.bundle(i.newest()))
}

func (c vaultCall) purge() reply {
	if c.vault.purgeProtected { // no recording has this answer
		return errorReply(http.StatusForbidden, "Forbidden", `Operation "purge" is not allowed because purge protection is enabled for this vault.`)
	}
	i := c.writable()
	if r := c.checkDeleted(i); r.refused() {
		return r
	}
	c.begin(i, itemPurging, itemAbsent)
	return reply{status: http.StatusNoContent}
}

// checkNameNotHeld refuses a set or restore while a deleted item holds the name.
func (c vaultCall) checkNameNotHeld(i item) reply {
	switch i.phase {
	case itemDeleting:
		return c.beingDeleted()
	case itemDeleted:
		return c.deletedButRecoverable()
	case itemRecovering:
		return c.beingRecovered()
	case itemPurging:
		if c.azure.cfg.Quirks.PurgeLooksRecoverable {
			return c.deletedButRecoverable()
		}
		return c.beingDeleted()
	}
	return reply{}
}

// checkActive refuses an update or delete unless the item, and the version if one is named, is there.
func (c vaultCall) checkActive(i item) reply {
	if i.phase == itemRecovering {
		return c.beingRecovered()
	}
	if i.indexOf(c.version) < 0 {
		return c.notFound()
	}
	return reply{}
}

// checkDeleted refuses a recovery or purge unless the item's delete has ended.
func (c vaultCall) checkDeleted(i item) reply {
	switch i.phase {
	case itemDeleted:
		return reply{}
	case itemDeleting:
		return c.conflict("ObjectIsBeingDeleted", "being deleted.")
	case itemRecovering:
		return c.beingRecovered()
	}
	return c.deletedNotFound()
}

func (c vaultCall) deletedNotFound() reply {
	return errorReply(http.StatusNotFound, c.noun()+"NotFound", "Deleted %s not found: %s", c.noun(), c.name)
}

func (c vaultCall) beingDeleted() reply {
	return c.conflict("ObjectIsBeingDeleted", "being deleted and cannot be re-created; retry later.")
}

func (c vaultCall) beingRecovered() reply {
	return c.conflict("ObjectIsBeingRecovered", "being recovered and cannot be re-created; retry later.")
}

func (c vaultCall) deletedButRecoverable() reply {
	return c.conflict("ObjectIsDeletedButRecoverable", "in a deleted but recoverable state, and its name cannot be reused; "+
		"in this state, the "+strings.ToLower(c.noun())+" can only be recovered or purged.")
}

func (c vaultCall) conflict(innerCode, state string) reply {
	return vaultError(http.StatusConflict, "Conflict", innerCode, "%s %s is currently %s", c.noun(), c.name, state)
}
