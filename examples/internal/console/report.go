package console

import (
	"github.com/azsettle/azsettle/waitfor"
)

// Report writes a line for each action of a check.
func (c *Console) Report(r waitfor.Report) {
	list := func(state string, actions []string) {
		for _, action := range actions {
			c.Printf("  %-10s %s", state, action)
		}
	}
	list("allowed", r.Allowed)
	list("unverified", r.Unverified)
	list("MISSING", r.Missing)
}
