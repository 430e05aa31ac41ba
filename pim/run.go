package pim

import (
	"context"
	"errors"
	"fmt"

	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/report"
	"github.com/azsettle/azsettle/internal/wait"
	"github.com/azsettle/azsettle/waitfor"
)

const (
	getSpan    = "pim.Client.Get"
	updateSpan = "pim.Client.Update"
)

// changeFailed is an error of the caller's change function.
type changeFailed struct{ error }

func (e changeFailed) Error() string { return "the change failed: " + e.error.Error() }
func (e changeFailed) Unwrap() error { return e.error }

// outcomeOfPlan ends the update with the caller's own error, whatever that looks like.
func outcomeOfPlan(err error) wait.Outcome {
	if errors.As(err, new(changeFailed)) {
		return wait.Outcome{Err: err}
	}
	return wait.Probed(err)
}

// outcomeOfWrite lets the wait go on only after an answer which shows that the last try had no effect.
func outcomeOfWrite(err error) wait.Outcome {
	return wait.Outcome{Err: err, Refusal: refusal.FromError(err), Harmless: refusal.Throttled(err)}
}

// timedOut reports whether err is a wait of our own that ran to its limit for a reason.
func timedOut(err error, why waitfor.Reason) bool {
	stopped, ok := err.(*waitfor.Error) //nolint:errorlint // one that is wrapped comes from the caller's change function
	return ok && stopped.Reason == why && errors.Is(err, waitfor.ErrTimeout) && !report.CutShort(err)
}

// run gives call to the wait loop.
func run(ctx context.Context, engine *wait.Engine, t target, call wait.Call) error {
	call.Subject = t.ref.String()
	_, err := engine.Run(ctx, call)
	stopped, ok := err.(*waitfor.Error) //nolint:errorlint // one that is wrapped comes from the caller's change function
	switch {
	case !ok:
	case timedOut(err, waitfor.ReasonNotKnownToPIM), stopped.Reason == waitfor.ReasonGroupNotFound && errors.Is(err, waitfor.ErrDenied):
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
