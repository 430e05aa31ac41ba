package waitfor

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/wait"
)

// Event says how a wait stands. There is one after each refusal and each look at the evidence, and a
// last one with Done set. A call that is never refused has none.
type Event struct {
	// Verdict may still change. Denied without Done means that the grace period is running.
	Verdict Verdict
	Reason  Reason
	// Detail is what was seen, such as a role's name. It is for people.
	Detail string

	// PrincipalID was refused Action at Scope. Each is empty where the refusal does not say.
	PrincipalID, Action, Scope string

	// Waited counts from the first refusal, and Remaining to the present limit.
	Waited, Remaining time.Duration
	Attempts          int

	// Done marks the last event. Err is then nil if the call succeeded, and an *Error if the wait gave up.
	Done bool
	Err  error
}

// String returns one line for a person to read.
func (e Event) String() string {
	switch {
	case e.Err != nil:
		return printable(e.Err.Error())
	case e.Done:
		return printable(strings.TrimSuffix("ready: "+subject(e.Action, e.Scope), ": ") + "; " + spent(e.Waited, e.Attempts))
	}
	lead := "waiting"
	if e.Verdict == Denied {
		lead = "about to deny"
	}
	return printable(fmt.Sprintf("%s (%s so far, up to %s more): %s", lead, rounded(e.Waited), rounded(e.Remaining),
		describe(e.PrincipalID, e.Action, e.Scope, e.Reason, e.Detail)))
}

// LogValue implements slog.LogValuer.
func (e Event) LogValue() slog.Value {
	attrs := []slog.Attr{
		slog.String("verdict", e.Verdict.String()), slog.String("reason", printable(string(e.Reason))),
		slog.String("waited", rounded(e.Waited)), slog.String("remaining", rounded(e.Remaining)), slog.Int("attempts", e.Attempts),
	}
	for _, field := range [][2]string{{"principal", e.PrincipalID}, {"action", e.Action}, {"scope", e.Scope}, {"detail", e.Detail}} {
		if field[1] != "" {
			attrs = append(attrs, slog.String(field[0], printable(field[1])))
		}
	}
	if e.Done {
		attrs = append(attrs, slog.Bool("succeeded", e.Err == nil))
	}
	return slog.GroupValue(attrs...)
}

func init() {
	wait.Public.IsError = func(err error) bool { _, ok := errors.AsType[*Error](err); return ok }
	wait.Public.Error = func(f wait.Failure) error {
		return &Error{
			Verdict: Verdict(f.Verdict), Reason: Reason(f.Reason), Detail: f.Detail,
			PrincipalID: f.PrincipalID, Action: f.Action, Scope: f.Scope, DataAction: f.DataAction,
			Accepted: f.Accepted, Waited: f.Waited, RetryAfter: f.RetryAfter, Attempts: f.Attempts, Err: f.Err,
		}
	}
	wait.Public.Event = func(e wait.Event) wait.PublicEvent {
		return Event{
			Verdict: Verdict(e.Verdict), Reason: Reason(e.Reason), Detail: e.Detail,
			PrincipalID: e.PrincipalID, Action: e.Action, Scope: e.Scope,
			Waited: e.Waited, Remaining: e.Remaining, Attempts: e.Attempts, Done: e.Done, Err: e.Err,
		}
	}
}
