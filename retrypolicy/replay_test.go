package retrypolicy

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEarlierTryCannotStealBytes(t *testing.T) {
	for _, source := range []io.Reader{strings.NewReader("0123456789"), io.MultiReader(strings.NewReader("0123456789"))} {
		body := replayOf(source)
		first, err := body.open(t.Context())
		require.NoError(t, err)
		_, err = first.Read(make([]byte, 4))
		require.NoError(t, err)

		second, err := body.open(t.Context())
		require.NoError(t, err)
		_, err = first.Read(make([]byte, 4))
		require.ErrorIs(t, err, errSuperseded)
		sent, err := io.ReadAll(second)
		require.NoError(t, err)
		assert.Equal(t, "0123456789", string(sent))
	}
}
