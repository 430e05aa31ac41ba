// Package rbac reads Azure role assignments and evaluates what they allow.
package rbac

import (
	"slices"
	"strings"
	"time"
)

// Action is an operation that a role may allow.
type Action struct {
	Name string
	Data bool
}

// Match is how surely something allows an action.
type Match int

// The matches, from worst to best.
const (
	No    Match = iota
	Maybe       // it rests on a condition, which only Azure can evaluate
	Yes
)

// Permission is one block of a role definition, a deny assignment or the permissions API.
type Permission struct {
	Actions, NotActions, DataActions, NotDataActions []string
	Condition                                        string
}

// Role is the properties of a role definition.
type Role struct {
	ID          string `json:"-"` // the GUID
	RoleName    string
	Type        string
	Permissions []Permission
	UpdatedOn   time.Time
}

// BuiltIn reports whether Azure defines the role.
func (r *Role) BuiltIn() bool { return strings.EqualFold(r.Type, "BuiltInRole") }

func (p Permission) patterns(data bool) (included, excluded []string) {
	if data {
		return p.DataActions, p.NotDataActions
	}
	return p.Actions, p.NotActions
}

// Covers reports whether the block includes the action and does not take it out again.
func (p Permission) Covers(a Action) Match {
	included, excluded := p.patterns(a.Data)
	switch {
	case !matchesAny(included, a.Name) || matchesAny(excluded, a.Name):
		return No
	case p.Condition != "":
		return Maybe
	}
	return Yes
}

// Allows reports whether the role allows the action.
func (r *Role) Allows(a Action) Match {
	best := No
	for _, p := range r.Permissions {
		best = max(best, p.Covers(a))
	}
	// Azure does not say whether one block's exclusions reach into another.
	if best == Yes && slices.ContainsFunc(r.Permissions, func(p Permission) bool {
		_, excluded := p.patterns(a.Data)
		return matchesAny(excluded, a.Name)
	}) {
		return Maybe
	}
	return best
}

// HasDataActions reports whether the role allows anything on a provider's data plane.
func (r *Role) HasDataActions(provider string) bool {
	return slices.ContainsFunc(r.Permissions, func(p Permission) bool {
		return slices.ContainsFunc(p.DataActions, func(pattern string) bool {
			namespace, _, _ := strings.Cut(pattern, "/")
			return matches(namespace, provider)
		})
	})
}

func matchesAny(patterns []string, action string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// "vaults/*/read" reads the vault too: built-in roles such as Key Vault Reader rely on that.
		before, after, _ := strings.Cut(pattern, "/*/")
		return matches(strings.TrimSpace(pattern), action) || after != "" && len(action) == len(before)+1+len(after) && matches(before+"/"+after, action)
	})
}

// matches ignores case. A star stands for any text, slashes included.
func matches(pattern, text string) bool {
	part, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return strings.EqualFold(part, text)
	}
	if !hasPrefixFold(text, part) {
		return false
	}
	for text = text[len(part):]; ; text = text[len(part):] {
		if part, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return len(text) >= len(part) && strings.EqualFold(text[len(text)-len(part):], part)
		}
		for !hasPrefixFold(text, part) {
			if text == "" {
				return false
			}
			text = text[1:]
		}
	}
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}
