package mgid_test

import (
	"fmt"
	"log"

	"github.com/azsettle/azsettle/mgid"
)

func ExampleParse() {
	id, err := mgid.Parse("/providers/microsoft.management/managementgroups/ELZDemo/")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(id)
	fmt.Println(id.Equal(mgid.MustParse("elzdemo")))

	_, err = mgid.Parse("Landing Zones")
	fmt.Println(err)
	// Output:
	// /providers/Microsoft.Management/managementGroups/ELZDemo
	// true
	// mgid: invalid management group "Landing Zones": the name contains a space: use the group's name (its ID), not its display name
}

func ExampleFromScope() {
	id, ok := mgid.FromScope("/providers/Microsoft.Management/managementGroups/Corp/providers/Microsoft.Authorization/policyAssignments/audit")
	fmt.Println(id.Name(), ok)
	// Output: Corp true
}

func ExampleID_Key() {
	owners := map[mgid.Key]string{mgid.MustParse("ELZDemo").Key(): "platform team"}
	fmt.Println(owners[mgid.MustParse("elzdemo").Key()])
	// Output: platform team
}

func ExampleLevels() {
	levels, err := mgid.Levels(mgid.MustParse("ELZDemo"), []mgid.Group{
		{ID: mgid.MustParse("Corp"), Parent: mgid.MustParse("landingzones")},
		{ID: mgid.MustParse("LandingZones"), Parent: mgid.MustParse("elzdemo")},
		{ID: mgid.MustParse("Platform"), Parent: mgid.MustParse("elzdemo")},
	})
	if err != nil {
		log.Fatal(err)
	}
	for i, level := range levels {
		for _, g := range level {
			fmt.Println(i+1, g.ID.Name())
		}
	}
	// Output:
	// 1 LandingZones
	// 1 Platform
	// 2 Corp
}

func ExampleLevels_orphan() {
	_, err := mgid.Levels(mgid.MustParse("ELZDemo"), []mgid.Group{
		{ID: mgid.MustParse("Platform"), Parent: mgid.MustParse("elz-demo")},
	})
	fmt.Println(err)
	// Output: mgid: group "Platform" is an orphan: its parent "elz-demo" is neither the root nor in the list; the nearest known name is "ELZDemo"
}
