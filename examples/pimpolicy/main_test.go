package main

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheStoredIDBreaksAndUpdateFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, false, ""))
		assert.Regexp(t, `(?s)^Simulated Azure.*404 RoleSettingNotFound.*healed.*meanwhile.*at most 2h0m0s, MFA required: true.*stores group:`, out.String())
	})
}

func TestAUserWithoutLiveIsRefused(t *testing.T) {
	assert.ErrorContains(t, run(t.Context(), io.Discard, false, "somebody"), "-live and -user go together")
}
