package pim_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/pim"
)

// anotherProcess returns a fixture for the same policy, whose client shares nothing with f's.
func (f *fixture) anotherProcess() *fixture {
	other := *f
	other.connect(pim.ClientOptions{ClientOptions: f.ClientOptions()})
	return &other
}

// editAfterFirstWrite has somebody edit a rule between the next write and the read that confirms it.
func (f *fixture) editAfterFirstWrite(id, fields string) {
	f.onPatch(func(n int, _ *http.Request, serve func() *http.Response) *http.Response {
		resp := serve()
		if n == 1 {
			f.setFields(id, fields)
		}
		return resp
	})
}

func TestAnEditOfTheRuleJustWrittenSurvives(t *testing.T) {
	for name, earlier := range map[string]func(*pim.Settings){
		"no earlier update": func(*pim.Settings) {},
		"of another rule":   func(s *pim.Settings) { s.Eligible.MaximumDuration = 30 * day },
		"of the same rule":  func(s *pim.Settings) { s.Activation.RequireJustification = false },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, everyKind, sim.PIM{}, func(t *testing.T, f *fixture) {
				f.mustUpdate(earlier)
				f.editAfterFirstWrite(mfaRule, `{"enabledRules":["Ticketing","MultiFactorAuthentication"]}`)
				assert.True(t, f.mustUpdate(requireTicket).Activation.RequireMFA)
				mfa, _ := f.protection()
				assert.True(t, mfa)
			})
		})
	}
}

func TestAnEditOfAnotherFieldDoesNotApplyTheChangeTwice(t *testing.T) {
	simulate(t, everyKind, sim.PIM{}, func(t *testing.T, f *fixture) {
		f.editAfterFirstWrite(eligibleRule, `{"isExpirationRequired":false}`)
		policy := f.mustUpdate(func(s *pim.Settings) { s.Eligible.MaximumDuration -= 30 * day })
		assert.Equal(t, 335*day, policy.Eligible.MaximumDuration)
		assert.False(t, policy.Eligible.RequireExpiration)
	})
}

func TestAnOlderReadIsNotTakenForAnEdit(t *testing.T) {
	eachSeed(t, everyKind, oneReadInThreeIsOld, func(t *testing.T, f *fixture) {
		f.anotherProcess().mustUpdate(requireMFA)
		sawMFA := false
		f.mustUpdate(func(s *pim.Settings) {
			sawMFA = sawMFA || s.Activation.RequireMFA
			requireTicket(s)
		})
		mfa, _ := f.protection()
		require.Equal(t, sawMFA, mfa)
	})
}

func TestAnOlderReadDoesNotCloseASwap(t *testing.T) {
	cfg := oneReadInThreeIsOld
	cfg.PIM.EveryWriteChangesID, cfg.PIM.ListLag = true, time.Nanosecond
	eachSeed(t, everyKind, cfg, func(t *testing.T, f *fixture) {
		f.setFields(mfaRule, `{"enabledRules":["MultiFactorAuthentication"]}`)
		f.anotherProcess().mustUpdate(swap)
		f.mustUpdate(func(s *pim.Settings) { s.Activation.AuthenticationContext, s.Activation.RequireMFA = "", true })
		mfa, context := f.protection()
		require.True(t, mfa || context)
	})
}

func TestAPanicInMidSwapLeavesTheRoleProtected(t *testing.T) {
	simulate(t, []pim.Ref{member}, sim.PIM{}, func(t *testing.T, f *fixture) {
		f.startWithContext()
		f.editAfterFirstWrite(activationRule, `{"maximumDuration":"PT3H"}`)
		assert.Panics(t, func() {
			f.mustUpdate(func(s *pim.Settings) {
				if s.Activation.MaximumDuration == 3*time.Hour {
					panic("a fault in the change")
				}
				swap(s)
			})
		})
		mfa, context := f.protection()
		assert.True(t, context && !mfa)
	})
}
