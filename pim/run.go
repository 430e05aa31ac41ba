package pim

import (
	"context"
	"errors"
	"fmt"

	"github.com/azsettle/azsettle/internal/wait"
	"github.com/azsettle/azsettle/waitfor"
)

const (
	getSpan    = "pim.Client.Get"
	updateSpan = "pim.Client.Update"
)

// halt ends a call with err. It neither unwraps nor quotes err, so the wait
// loop cannot take that for a refusal to wait out.
type halt struct{ err error }

func (halt) Error() string { return "halted" }

// NonRetriable keeps the wait loop from taking it for a network fault.
func (halt) NonRetriable() {}

// run gives call to the wait loop.
func (c *Client) run(ctx context.Context, t target, call wait.Call) error {
	call.ReadOnly = true // a write that may have been applied halts
	_, err := c.engine.Run(ctx, call)
	if h, ok := errors.AsType[halt](err); ok {
		return h.err
	}

	stopped, ok := errors.AsType[*waitfor.Error](err)
	switch {
	case !ok:
	case stopped.Reason == waitfor.ReasonNotKnownToPIM && errors.Is(err, waitfor.ErrTimeout),
		stopped.Reason == waitfor.ReasonGroupNotFound && errors.Is(err, waitfor.ErrDenied):
		return because(ErrNotFound, err)
	case stopped.Reason == waitfor.ReasonAPIPermission: // Graph does not always name it
		return fmt.Errorf("this needs the Graph permission %s: %w", graphPermission(t.ref, call.Name == updateSpan), err)
	}
	return err
}

func graphPermission(ref Ref, write bool) string {
	permission := "RoleManagementPolicy.Read"
	if write {
		permission += "Write"
	}
	if ref.kind == KindGroup {
		return permission + ".AzureADGroup"
	}
	return permission + ".Directory"
}
