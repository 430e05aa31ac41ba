// Package expect holds the assertions that the tests of the policy and of the waits share.
package expect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/waitfor"
)

// Wait is a test of a wait.
type Wait struct {
	*testing.T
	Began time.Time
}

// Took asserts how much virtual time has passed since Began.
func (w *Wait) Took(least, most time.Duration) {
	w.Helper()
	assert.GreaterOrEqual(w, time.Since(w.Began), least)
	assert.LessOrEqual(w, time.Since(w.Began), most)
}

// GaveUp asserts how and why a wait ended, and returns its error.
func (w *Wait) GaveUp(err, sentinel error, reason waitfor.Reason) *waitfor.Error {
	w.Helper()
	require.ErrorIs(w, err, sentinel)
	var e *waitfor.Error
	require.ErrorAs(w, err, &e)
	assert.Equal(w, reason, e.Reason, err)
	return e
}
