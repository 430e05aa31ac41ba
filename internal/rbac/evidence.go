package rbac

import (
	"slices"
	"time"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/scope"
)

// Grant is a role that a principal holds at a scope. It may stand for several assignments of that role.
type Grant struct {
	Role           *Role
	Conditional    bool
	Oldest, Newest time.Time   // when an assignment last changed, on our clock
	Scope          scope.Scope // of the newest
}

// Evidence is what could be read about one principal at one scope.
type Evidence struct {
	Grants []Grant
	// Complete means that the principal holds nothing else there.
	Complete bool
	// Read says how fresh it is.
	Read Stamp
	// Err is why something could not be read.
	Err error

	holders []string // the principal's groups that hold a grant
}

// Finding is what the evidence says about one action.
type Finding struct {
	Match Match
	// The rest describes the unconditional grants, counting a change to the role as a change to the grant.
	Oldest, Newest time.Time
	Scope          scope.Scope // of the newest, or else of a conditional one
	Role           string      // of the newest
}

func (g Grant) allows(a Action) Match {
	if g.Conditional {
		return min(Maybe, g.Role.Allows(a))
	}
	return g.Role.Allows(a)
}

// Find evaluates the grants for one action.
func (e Evidence) Find(a Action) Finding {
	var f Finding
	for _, g := range e.Grants {
		match := g.allows(a)
		if match == Yes {
			oldest, newest := g.Oldest, g.Newest
			if !g.Role.BuiltIn() { // Azure's own edits to a built-in role do not explain a refusal
				oldest = clock.Later(oldest, g.Role.UpdatedOn)
				newest = clock.Later(newest, g.Role.UpdatedOn)
			}
			if f.Match != Yes || oldest.Before(f.Oldest) {
				f.Oldest = oldest
			}
			if f.Match != Yes || newest.After(f.Newest) {
				f.Newest, f.Scope, f.Role = newest, g.Scope, g.Role.RoleName
			}
		} else if match > f.Match {
			f.Scope = g.Scope
		}
		f.Match = max(f.Match, match)
	}
	return f
}

// AllowsAll reports whether the grants, between them, may allow every one of the actions.
func (e Evidence) AllowsAll(actions []Action) bool {
	return !slices.ContainsFunc(actions, func(a Action) bool { return e.Find(a).Match == No })
}

// Proves reports whether being let through for all of standIns shows that wanted is in force too:
// the grants of wanted allow them, and the other grants do not.
func (e Evidence) Proves(standIns []Action, wanted Action) bool {
	var with, without Evidence
	for _, g := range e.Grants {
		if g.allows(wanted) == Yes {
			with.Grants = append(with.Grants, g)
		} else {
			without.Grants = append(without.Grants, g)
		}
	}
	return with.AllowsAll(standIns) && !without.AllowsAll(standIns)
}

// Label names the newest grant briefly, for a message.
func (f Finding) Label() string { return f.Role + " on " + f.Scope.Label() }
