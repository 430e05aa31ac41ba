package waitfor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/azsettle/azsettle/internal/refusal"
)

// An *Error matches at most one of these with errors.Is. After a cancellation it matches none.
var (
	// ErrDenied means "no": waiting will not help.
	ErrDenied = errors.New("denied")
	// ErrNotYet means "ask again after RetryAfter". Only calls under NoWait return it.
	ErrNotYet = errors.New("not yet")
	// ErrTimeout means that a limit or the context's deadline came before an answer.
	ErrTimeout = errors.New("timed out")
)

// Error is a wait that did not end in success. errors.Is works from its fields, so a test can build one.
type Error struct {
	Verdict Verdict
	Reason  Reason
	// Detail is what was seen, such as a role's name or the client address. It is for people.
	Detail string

	// PrincipalID was refused Action at Scope. Each is empty where the refusal does not say.
	PrincipalID, Action, Scope string
	// DataAction is true if Action is a data action.
	DataAction bool

	// Accepted means that the resource was written and only reading it back is refused, so record it.
	Accepted bool

	// Waited counts from the first refusal. RetryAfter is set with ErrNotYet.
	Waited, RetryAfter time.Duration
	Attempts           int

	// Err holds the last *azcore.ResponseError, and the context's error if that ended the wait.
	// It is nil where only evidence was read.
	Err error
}

// Error says who was refused what, why, and after how long. It does not quote the response, which Err has.
func (e *Error) Error() string {
	lead := "gave up"
	switch outcome := e.sentinel(); {
	case outcome != nil:
		lead = outcome.Error()
	case errors.Is(e.Err, context.Canceled):
		lead = "cancelled"
	}
	text := lead + ": " + describe(e.PrincipalID, e.Action, e.Scope, e.Reason, e.Detail)
	if e.Attempts > 1 || e.Waited >= time.Second {
		text += "; " + spent(e.Waited, e.Attempts)
	}
	if last, ok := errors.AsType[*azcore.ResponseError](e.Err); ok && last.StatusCode < http.StatusBadRequest {
		text += "; the operation failed with " + refusal.ShownCode(last.ErrorCode)
	} else if ok {
		text += strings.TrimSpace(fmt.Sprintf("; last answer %d %s", last.StatusCode, refusal.ShownCode(last.ErrorCode)))
	}
	if errors.Is(e.Err, context.DeadlineExceeded) {
		text += "; " + context.DeadlineExceeded.Error()
	}
	if e.Accepted {
		text += "; the write itself was accepted, so record the resource"
	}
	if e.RetryAfter > 0 {
		text += "; ask again in " + rounded(e.RetryAfter)
	}
	return printable(text)
}

func (e *Error) sentinel() error {
	switch {
	case e.Verdict == Denied:
		return ErrDenied
	case e.RetryAfter > 0:
		return ErrNotYet
	case errors.Is(e.Err, context.Canceled), e.Reason == ReasonPollRefused:
		return nil
	}
	return ErrTimeout
}

// Is matches ErrDenied, ErrNotYet or ErrTimeout.
func (e *Error) Is(target error) bool { return target != nil && target == e.sentinel() }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// NonRetriable keeps azcore's retry policy from starting the wait again.
func (*Error) NonRetriable() {}

// IsNotFound reports whether err says that a thing does not exist: a 404, or a management group whose
// name is still available. A 404 that is being waited out, such as for a resource just written, is not that.
func IsNotFound(err error) bool {
	if e, ok := errors.AsType[*Error](err); ok {
		if e.Reason == ReasonGroupNotFound {
			return e.Verdict == Denied
		}
		if e.Accepted || e.Verdict == Pending || !errors.Is(e, ErrTimeout) {
			return false
		}
	}
	return refusal.Status(err) == http.StatusNotFound
}
