package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/stretchr/testify/assert"

	"github.com/azsettle/azsettle/waitfor"
)

func TestTextCannotSteerTheTerminalOrStartALine(t *testing.T) {
	var out strings.Builder
	c := New(&out, 0)
	c.Printf("%s", "a\x1b[2J\r\nready\u009b\u202e é")
	c.Verbatim("b\x07")
	c.Live("not on a terminal")
	assert.Equal(t, "a�[2J  ready�� é\nb�\n", out.String())
}

func TestWrapping(t *testing.T) {
	assert.Equal(t, "  one  two\n    three\n    /a/very/long/id\n    four", wrap("  one  two three /a/very/long/id four", 12))
	assert.Equal(t, "one two", wrap("one two", 0))
	assert.Equal(t, "one\n  two", wrap("one two", 1))
}

func TestExplainShortensAResponse(t *testing.T) {
	for body, want := range map[string]string{
		`{"error":{"code":"Nope","message":"Not you."}}`: "step: 403 Nope: Not you.",
		"<html>": "step: 403",
	} {
		err := runtime.NewResponseError(&http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader(body))})
		assert.Equal(t, want, Explain(fmt.Errorf("step: %w", err)))
		weighed := &waitfor.Error{Verdict: waitfor.Denied, Err: err}
		assert.Equal(t, weighed.Error(), Explain(weighed))
	}
	assert.Equal(t, "plain", Explain(errors.New("plain")))
}

func TestProgressExplainsOnceAndThenReminds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := New(&out, 0).Progress("")
		e := waitfor.Event{Reason: waitfor.ReasonSettling, Remaining: 5 * time.Minute, Attempts: 1}
		p.OnEvent(t.Context(), e)
		p.OnEvent(t.Context(), e)
		time.Sleep(65 * time.Second)
		p.OnEvent(t.Context(), waitfor.Event{Done: true})
		time.Sleep(time.Hour)
		p.Close()
		assert.Equal(t, e.String()+"\nwaiting 30s, up to 4m30s more: Settling, try 1\nwaiting 1m0s, up to 4m0s more: Settling, try 1\n", out.String())
	})
}

func TestConfirm(t *testing.T) {
	c := New(io.Discard, 0)
	assert.NoError(t, c.Confirm(t.Context(), strings.NewReader(" Yes\r\n")))
	assert.Error(t, c.Confirm(t.Context(), strings.NewReader("no\n")))
	assert.Error(t, c.Confirm(t.Context(), strings.NewReader("")))

	silent, keyboard := io.Pipe()
	defer keyboard.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.Error(t, c.Confirm(ctx, silent))
}
