package journal

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/token"
)

// This file tells the steps of a vault's soft delete apart. Each is answered before it has finished.

func (x exchange) purgesVault() bool {
	return x.req.Method == http.MethodPost && strings.HasPrefix(x.subject, deletedVaults)
}

// isItem reports whether the request is for a whole secret, key or certificate. A vault's contacts only look like one.
func (x exchange) isItem() bool {
	isContacts := x.item.Collection == "certificates" && x.item.Name == "contacts"
	return x.item.Name != "" && x.item.Part == "" && !isContacts
}

func (x exchange) softDeletesItem() bool {
	return x.req.Method == http.MethodDelete && x.isItem() && !x.item.Deleted
}

func (x exchange) purgesItem() bool {
	return x.req.Method == http.MethodDelete && x.isItem() && x.item.Deleted
}

// setsItem reports whether the request makes a new version, for which the name must be free.
func (x exchange) setsItem() bool {
	return x.isItem() && (x.req.Method == http.MethodPut || slices.Contains([]string{"create", "import", "restore", "rotate"}, x.item.Verb))
}

// writesItem reports whether the request leaves an item to be read. A certificate that is still to be issued gets 202.
func (x exchange) writesItem() bool {
	writes := x.setsItem() || x.item.Verb == "recover" || x.item.Verb == "merge"
	return writes && x.status() != http.StatusAccepted
}

// writtenItem returns the subject of the version in the answer, or else of the item in the request.
func (x exchange) writtenItem() string {
	if id, err := url.Parse(refusal.ContentOf(x.resp).ID); err == nil {
		if item := refusal.ItemOf(x.req, id.Path); item.Name != "" {
			return itemSubject(x.req, item)
		}
	}
	return x.liveItem()
}

func (x exchange) liveItem() string {
	return itemSubject(x.req, refusal.Item{Collection: x.item.Collection, Name: x.item.Name})
}

func (x exchange) deletedItem() string {
	return itemSubject(x.req, refusal.Item{Deleted: true, Collection: x.item.Collection, Name: x.item.Name})
}

// SetsDeletedItem reports whether req sets a vault's item that the program has just deleted, and has neither purged nor
// recovered. The end of that deletion will not free the name.
func (j *Journal) SetsDeletedItem(who token.Identity, req *http.Request) bool {
	x := newExchange(j, who, req, nil)
	_, deleted := j.Latest(who, Created, x.deletedItem(), effects[Created].limit)
	return x.setsItem() && deleted
}
