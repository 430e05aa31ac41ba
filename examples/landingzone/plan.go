package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/azsettle/azsettle/examples/internal/console"
	"github.com/azsettle/azsettle/mgid"
	"github.com/azsettle/azsettle/waitfor"
)

// A plan is a hierarchy in the order of its creation.
type plan struct {
	root   mgid.ID
	levels [][]mgid.Group
	// corp is the group in which a role is assigned.
	corp mgid.ID
}

func newPlan(parent, prefix string) (plan, error) {
	root, err := mgid.Parse(parent)
	if err != nil {
		return plan{}, fmt.Errorf("-parent: %w", err)
	}
	if prefix == "" {
		return plan{}, errors.New("-prefix is empty")
	}
	// As in a real configuration, the order is arbitrary and the spellings disagree.
	var groups []mgid.Group
	for _, row := range []struct{ name, parent string }{
		{prefix + "-corp", prefix + "-LandingZones"},
		{prefix + "-online", prefix + "-landingzones"},
		{prefix + "-platform", strings.ToLower(root.String())},
		{prefix + "-identity", prefix + "-platform"},
		{prefix + "-landingzones", root.Name()},
	} {
		id, idErr := mgid.Parse(row.name)
		under, underErr := mgid.Parse(row.parent)
		if err := cmp.Or(idErr, underErr); err != nil {
			return plan{}, fmt.Errorf("-prefix: %w", err)
		}
		groups = append(groups, mgid.Group{ID: id, Parent: under})
	}
	levels, err := mgid.Levels(root, groups)
	return plan{root: root, levels: levels, corp: groups[0].ID}, err
}

// needs is what the caller must be allowed at the root.
func (p plan) needs() waitfor.Access {
	return waitfor.Access{PrincipalID: waitfor.Caller, Scope: p.root.String(), Actions: []string{
		"Microsoft.Management/managementGroups/write", "Microsoft.Authorization/roleAssignments/write",
	}}
}

func (p plan) print(out *console.Console) {
	out.Section("Plan: create whichever of these is missing")
	out.Printf("  %s (must exist)", p.root.Name())
	p.printBelow(out, p.root, "    ")
	out.Printf("  and the role Reader for the caller on %s", p.corp.Name())
}

func (p plan) printBelow(out *console.Console, parent mgid.ID, indent string) {
	for _, g := range slices.Concat(p.levels...) {
		if !g.Parent.Equal(parent) {
			continue
		}
		if g.Parent.Name() == parent.Name() {
			out.Printf("%s%s", indent, g.ID.Name())
		} else {
			out.Printf("%-22s (parent spelled %q; matched anyway)", indent+g.ID.Name(), g.Parent.Name())
		}
		p.printBelow(out, g.ID, indent+"  ")
	}
}
