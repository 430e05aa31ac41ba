package wait

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/refusal"
)

func TestBadSettingsLeaveNoSeatBehind(t *testing.T) {
	Public.IsError = func(error) bool { return false } // package waitfor, which sets it, is not linked in
	e, err := New(&fake.TokenCredential{}, azcore.ClientOptions{}, Limits{}, (func(context.Context, PublicEvent))(nil))
	require.NoError(t, err)

	err = e.Resume(WithChange(t.Context(), "not a scope", time.Now()), Call{}, 0, &refusal.Refusal{Kind: refusal.RBAC})
	assert.ErrorContains(t, err, "malformed")
	assert.Empty(t, e.turns.causes)
}
