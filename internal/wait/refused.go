package wait

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/journal"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/token"
)

// A refusedTry is a refusal, with whose it was and when. It does not change.
type refusedTry struct {
	*refusal.Refusal
	who   token.Identity
	route journal.Route
	at    time.Time
	first time.Time // when the call, or its job, was first refused
}

// sameAs reports whether another refusal says the same.
func (r refusedTry) sameAs(other *refusal.Refusal) bool {
	return r.Refusal != nil && r.Reason == other.Reason && r.Principal == other.Principal && slices.Equal(r.Needs, other.Needs)
}

// principal is whom the refusal is about.
func (r refusedTry) principal() string {
	if r.Reason == reason.ResourceIdentity || r.Reason == reason.SignIn {
		return r.Principal
	}
	return cmp.Or(r.Principal, r.who.Object)
}

func (r refusedTry) token() string {
	if r.Request == nil {
		return ""
	}
	return token.Bearer(r.Request)
}

// place is where a need is refused.
func (r refusedTry) place(need refusal.Need) string {
	if need.At() == "" && r.Request != nil {
		return strings.ToLower(r.Request.URL.Path)
	}
	return need.At().Stable().Key()
}
