package waitfor_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/stretchr/testify/assert"

	"github.com/azsettle/azsettle/waitfor"
)

func TestErrorMatchesFromItsFields(t *testing.T) {
	for e, want := range map[*waitfor.Error]error{
		{Verdict: waitfor.Denied}:                           waitfor.ErrDenied,
		{Verdict: waitfor.Pending, RetryAfter: time.Second}: waitfor.ErrNotYet,
		{Verdict: waitfor.Pending}:                          waitfor.ErrTimeout,
		{Err: context.DeadlineExceeded}:                     waitfor.ErrTimeout,
		{Err: context.Canceled}:                             nil,
	} {
		for _, sentinel := range []error{waitfor.ErrDenied, waitfor.ErrNotYet, waitfor.ErrTimeout} {
			assert.Equal(t, errors.Is(sentinel, want), errors.Is(fmt.Errorf("wrapped: %w", e), sentinel), "%v: %v", e, sentinel)
		}
	}
}

func TestIsNotFound(t *testing.T) {
	notFound := &azcore.ResponseError{StatusCode: 404}
	for err, want := range map[error]bool{
		nil: false, notFound: true, &azcore.ResponseError{StatusCode: 403}: false,
		&waitfor.Error{Verdict: waitfor.Denied, Reason: waitfor.ReasonGroupNotFound}: true,
		&waitfor.Error{Reason: waitfor.ReasonGroupNotFound, RetryAfter: time.Second}: false,
		&waitfor.Error{Err: notFound, Accepted: true}:                                false,
		&waitfor.Error{Err: errors.Join(context.Canceled, notFound)}:                 false,
	} {
		assert.Equal(t, want, waitfor.IsNotFound(err), "%#v", err)
	}
}

func TestServiceTextStaysText(t *testing.T) {
	const hostile = "a\x1b[2J\r\nb\u202e"
	event := waitfor.Event{Action: hostile, Scope: hostile, Detail: hostile, PrincipalID: hostile}
	failure := &waitfor.Error{Action: hostile, Detail: hostile, Err: &azcore.ResponseError{ErrorCode: hostile}}
	for _, text := range []string{event.String(), event.LogValue().String(), failure.Error()} {
		assert.NotRegexp(t, "[\x00-\x1f\u202e]", text)
	}
}
