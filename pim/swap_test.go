package pim_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/pim"
)

// swap would stop half-way, or turn back, if it saw its own first write.
func swap(s *pim.Settings) {
	switch a := &s.Activation; {
	case a.AuthenticationContext != "":
		a.AuthenticationContext, a.RequireMFA = "", true
	case a.RequireMFA:
		a.AuthenticationContext, a.RequireMFA = "c1", false
	}
}

func (f *fixture) startWithContext() {
	f.setFields(contextRule, `{"isEnabled":true,"claimValue":"c1"}`)
}

var swapQuirks = []sim.PIM{
	{},
	{EveryWriteChangesID: true},
	{FirstWriteChangesID: true, OnboardingLosesWrite: true, OldID: sim.OldIDStillWorks},
	{FirstWriteChangesID: true, ListLag: 10 * time.Second},
}

func TestFromMFAToAContextOneIsAlwaysOn(t *testing.T) {
	for _, quirks := range swapQuirks {
		for lost := range 3 {
			simulate(t, everyKind, quirks, func(t *testing.T, f *fixture) {
				f.setFields(mfaRule, `{"enabledRules":["MultiFactorAuthentication"]}`)
				f.onPatch(func(n int, req *http.Request, serve func() *http.Response) *http.Response {
					if n == lost {
						return lose(req)
					}
					resp := serve()
					mfa, context := f.protection()
					assert.True(t, mfa || context)
					return resp
				})
				policy := f.mustUpdate(swap)
				assert.Equal(t, "c1", policy.Activation.AuthenticationContext)
				assert.False(t, policy.Activation.RequireMFA)
				assert.Equal(t, []string{contextRule, mfaRule}, f.truth().Writes)
			})
		}
	}
}

func TestFromAContextToMFA(t *testing.T) {
	for _, quirks := range swapQuirks {
		for lost := range 3 {
			simulate(t, everyKind, quirks, func(t *testing.T, f *fixture) {
				f.startWithContext()
				f.onPatch(func(n int, req *http.Request, _ func() *http.Response) *http.Response {
					if n == lost {
						return lose(req)
					}
					return nil
				})
				policy := f.mustUpdate(swap)
				assert.Empty(t, policy.Activation.AuthenticationContext)
				assert.True(t, policy.Activation.RequireMFA)
				assert.Equal(t, []string{contextRule, mfaRule}, f.truth().Writes)
			})
		}
	}
}

func TestTheContextIsPutBackIfMFAFails(t *testing.T) {
	for _, quirks := range []sim.PIM{{}, {EveryWriteChangesID: true}, {ReadLag: 2 * time.Second}, {FirstWriteChangesID: true, ListLag: 10 * time.Second}} {
		for _, cancelled := range []bool{false, true} {
			simulate(t, everyKind, quirks, func(t *testing.T, f *fixture) {
				f.startWithContext()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				f.onPatch(func(n int, req *http.Request, serve func() *http.Response) *http.Response {
					if n == 1 && cancelled {
						defer cancel()
						return serve()
					}
					if n == 2 && !cancelled {
						return refuse(req)
					}
					return nil
				})
				_, err := f.client.Update(ctx, f.ref, func(s *pim.Settings) error { swap(s); return nil }, nil)
				var failed *pim.UpdateError
				require.ErrorAs(t, err, &failed)
				assert.ErrorContains(t, err, "context was put back")
				assert.Empty(t, failed.Applied)
				assert.False(t, failed.Unprotected)
				mfa, context := f.protection()
				assert.True(t, context && !mfa)
				assert.Contains(t, f.rule(contextRule), `"c1"`)
			})
		}
	}
}

func TestAContextThatCannotBePutBackIsReported(t *testing.T) {
	simulate(t, everyKind, sim.PIM{}, func(t *testing.T, f *fixture) {
		f.startWithContext()
		f.onPatch(func(n int, req *http.Request, _ func() *http.Response) *http.Response {
			if n > 1 {
				return refuse(req)
			}
			return nil
		})
		_, err := f.update(swap)
		var failed *pim.UpdateError
		require.ErrorAs(t, err, &failed)
		assert.True(t, failed.Unprotected)
		assert.Equal(t, []string{contextRule}, failed.Applied)
		assert.ErrorContains(t, err, "neither MFA nor an authentication context")
	})
}

func TestTheContextStaysOffIfMFAWasAppliedDespiteAnError(t *testing.T) {
	simulate(t, []pim.Ref{directoryRole, azureRole}, sim.PIM{}, func(t *testing.T, f *fixture) {
		f.startWithContext()
		f.onPatch(func(n int, req *http.Request, serve func() *http.Response) *http.Response {
			if resp := serve(); n == 1 {
				return resp
			}
			return sim.ErrorReply(req, http.StatusBadGateway, "BadGateway", "")
		})
		_, err := f.update(swap)
		require.ErrorContains(t, err, "BadGateway")
		mfa, context := f.protection()
		assert.True(t, mfa && !context)
	})
}
