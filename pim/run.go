package pim

import (
	"context"
	"errors"
	"fmt"

	"github.com/azsettle/azsettle/internal/report"
	"github.com/azsettle/azsettle/internal/wait"
	"github.com/azsettle/azsettle/waitfor"
)

const (
	getSpan    = "pim.Client.Get"
	updateSpan = "pim.Client.Update"
)

// halt ends a call with err, even if that is a refusal or a fault.
type halt struct{ error }

// outcomeOf puts a try's error to the wait loop. A write that may have been applied halts, so any other try is harmless.
func outcomeOf(err error) wait.Outcome {
	if h, ok := errors.AsType[halt](err); ok {
		return wait.Outcome{Err: h.error}
	}
	return wait.Probed(err)
}

// run gives call to the wait loop.
func run(ctx context.Context, engine *wait.Engine, t target, call wait.Call) error {
	call.Subject = t.ref.String()
	_, err := engine.Run(ctx, call)
	stopped, ok := err.(*waitfor.Error) //nolint:errorlint // one that is wrapped comes from the caller's change function
	switch {
	case !ok, report.CutShort(err):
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
