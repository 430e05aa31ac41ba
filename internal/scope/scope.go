// Package scope validates and compares Azure Resource Manager scopes and object IDs.
package scope

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/azsettle/azsettle/mgid"
)

// Scope is a well-formed scope in its author's spelling, with a leading slash and no trailing one.
// The empty Scope stands for none.
type Scope string

// Root is the tenant's own scope, above every management group.
const Root Scope = "/"

const maxLength = 2048

// Parse reads the scope of a management group, subscription, resource group or resource.
func Parse(s string) (Scope, error) {
	if len(s) > maxLength {
		return "", fmt.Errorf("scope is longer than %d bytes", maxLength)
	}
	segments := split(s)
	n, err := wellFormed(segments)
	found := join(segments[:n])
	switch {
	case err != nil:
	case found.Container() == Root:
		err = errors.New("it must start with /subscriptions/{id} or /providers/Microsoft.Management/managementGroups/{name}")
	case found.Subscription() != "":
		if id, ok := GUID(segments[1]); !ok || !strings.EqualFold(id, segments[1]) {
			err = errors.New("the subscription ID must be a GUID with hyphens")
		}
	}
	if err != nil {
		return "", fmt.Errorf("scope %q is malformed: %w", s, err)
	}
	return found, nil
}

// Nearest returns the longest scope that s starts with, or none. It is for URL paths and for the scopes
// that refusals name, which may end in a verb or be cut short.
func Nearest(s string) Scope {
	if len(s) > maxLength || !strings.HasPrefix(s, "/") {
		return ""
	}
	segments := split(s)
	n, _ := wellFormed(segments)
	if n == 0 && s != "/" && !is(segments[0], "providers") {
		return ""
	}
	return join(segments[:n])
}

func split(s string) []string {
	segments := strings.Split(strings.Trim(strings.TrimSpace(s), "/"), "/")
	if len(segments) > 3 && is(segments[0], "tenants") && is(segments[2], "providers") {
		return segments[2:]
	}
	return segments
}

func join(segments []string) Scope { return Scope("/" + strings.Join(segments, "/")) }

// is compares a keyword. The lengths keep look-alikes, such as the Kelvin sign, from folding to ASCII.
func is(segment, keyword string) bool {
	return len(segment) == len(keyword) && strings.EqualFold(segment, keyword)
}

// wellFormed returns how many leading segments form a scope, and why the rest do not.
func wellFormed(segments []string) (int, error) {
	n, inProvider := 0, false
	for i := 0; i < len(segments); i += 2 {
		key := segments[i]
		if key == "" && len(segments) == 1 {
			return 0, errors.New("it is empty")
		}
		for _, segment := range segments[i:min(i+2, len(segments))] {
			if !plain(segment) {
				return n, fmt.Errorf("%q cannot be a segment", segment)
			}
		}
		switch {
		case i+1 == len(segments):
			return n, fmt.Errorf("it is not a resource ID: no name follows %q", key)
		case is(key, "providers") && n == i:
			inProvider = true
			continue
		case is(key, "providers"):
			return n, errors.New("no resource follows the provider")
		case i == 2 && is(segments[1], "Microsoft.Management") && is(key, "managementGroups"):
			if id, err := mgid.Parse(segments[3]); err != nil || id.Name() != segments[3] {
				return n, fmt.Errorf("%q cannot be a management group's name", segments[3])
			}
		case inProvider, i == 0 && is(key, "subscriptions"), i == 2 && is(key, "resourceGroups"):
		default:
			return n, fmt.Errorf("%q is not expected here", key)
		}
		n = i + 2
	}
	if n < len(segments) {
		return n, errors.New("no resource follows the provider")
	}
	return n, nil
}

func plain(segment string) bool {
	return segment != "" && segment != "." && segment != ".." && segment == strings.TrimSpace(segment) &&
		utf8.ValidString(segment) &&
		!strings.ContainsFunc(segment, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(`?#%\`, r) })
}

// Key is the scope in lower case, for maps.
func (s Scope) Key() string { return strings.ToLower(string(s)) }

// Equal reports whether two scopes differ only in letter case.
func (s Scope) Equal(other Scope) bool { return strings.EqualFold(string(s), string(other)) }

// Contains reports whether other is s or lies below it by its path. Paths do not show which
// management groups hold a subscription or another group.
func (s Scope) Contains(other Scope) bool {
	if s == "" || other == "" {
		return false
	}
	rest, ok := strings.CutPrefix(other.Key(), s.Key())
	return s == Root || ok && (rest == "" || rest[0] == '/')
}

// Name is the last segment.
func (s Scope) Name() string { return string(s[strings.LastIndexByte(string(s), '/')+1:]) }

// Label names the scope briefly, for a message.
func (s Scope) Label() string {
	if s == Root {
		return "the tenant"
	}
	return s.Name()
}

// Parent is the scope one step up the path. Root has none.
func (s Scope) Parent() Scope {
	if s == Root || s == "" {
		return ""
	}
	segments := split(string(s))
	segments = segments[:len(segments)-2]
	if n := len(segments); n >= 2 && is(segments[n-2], "providers") {
		segments = segments[:n-2]
	}
	return join(segments)
}

// Is reports whether s is a resource of the given type, such as "Microsoft.KeyVault/vaults".
func (s Scope) Is(resourceType string) bool {
	return strings.HasSuffix(s.Key(), strings.ToLower("/providers/"+resourceType+"/"+s.Name()))
}

// IsGroup reports whether s is a management group.
func (s Scope) IsGroup() bool {
	return strings.Count(string(s), "/") == 4 && s.Is("Microsoft.Management/managementGroups")
}

// Subscription is the subscription that s lies in, or none.
func (s Scope) Subscription() Scope {
	if segments := split(string(s)); len(segments) >= 2 && is(segments[0], "subscriptions") {
		return join(segments[:2])
	}
	return ""
}

// Container is the resource group, subscription or management group that s is or lies directly in, or else Root.
func (s Scope) Container() Scope {
	if s == "" {
		return ""
	}
	if segments := split(string(s)); len(segments) >= 4 {
		if top := join(segments[:4]); top.IsGroup() || is(segments[0], "subscriptions") && is(segments[2], "resourceGroups") {
			return top
		}
	}
	if subscription := s.Subscription(); subscription != "" {
		return subscription
	}
	return Root
}

// Resource is the top-level resource that s is or lies in, or s itself if it is a container.
func (s Scope) Resource() Scope {
	container := s.Container()
	for s != container && s.Parent() != container {
		s = s.Parent()
	}
	return s
}

// Path is the scope as the start of a URL path. It is empty for Root.
func (s Scope) Path() string {
	return strings.TrimSuffix((&url.URL{Path: string(s)}).EscapedPath(), "/")
}
