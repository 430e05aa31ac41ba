package rbac

import (
	"slices"
	"strings"
)

// Index lets many actions be looked up among many grants, without holding each against every one.
type Index struct {
	evidence Evidence
	byStem   map[string][]Grant
}

// Index files each grant under the stems of its patterns: a whole action, or the segments before the first star.
func (e Evidence) Index() Index {
	x := Index{e, map[string][]Grant{}}
	for _, g := range e.Grants {
		for _, p := range g.Role.Permissions {
			for _, pattern := range slices.Concat(p.Actions, p.DataActions) {
				stem, _, starred := strings.Cut(strings.ToLower(strings.TrimSpace(pattern)), "*")
				if starred {
					stem = stem[:strings.LastIndexByte(stem, '/')+1]
				}
				if filed := x.byStem[stem]; len(filed) == 0 || filed[len(filed)-1] != g {
					x.byStem[stem] = append(filed, g)
				}
			}
		}
	}
	return x
}

// For returns the evidence without the grants that cannot allow an action.
func (x Index) For(a Action) Evidence {
	e, name := x.evidence, strings.ToLower(a.Name)
	e.Grants = nil
	for end := range len(name) + 1 {
		if end == 0 || end == len(name) || name[end-1] == '/' {
			e.Grants = append(e.Grants, x.byStem[name[:end]]...)
		}
	}
	return e
}
