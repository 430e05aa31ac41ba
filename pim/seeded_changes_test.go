package pim_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/pim"
)

// The fields that the simulation changes. MFA, the ticket and the justification share one rule.
const (
	contextField       = "context"
	mfaField           = "MFA"
	ticketField        = "ticket"
	justificationField = "justification"
	hoursField         = "hours"
	daysField          = "days"
)

// fieldValues holds those fields by name.
type fieldValues map[string]any

func (v fieldValues) protected() bool { return v[mfaField] == true || v[contextField] != "" }

func valuesOf(s pim.Settings) fieldValues {
	a := s.Activation
	return fieldValues{
		contextField: a.AuthenticationContext, mfaField: a.RequireMFA, ticketField: a.RequireTicket, justificationField: a.RequireJustification,
		hoursField: int(a.MaximumDuration / time.Hour), daysField: int(s.Eligible.MaximumDuration / day),
	}
}

var daysAndHours = regexp.MustCompile(`^P(?:(\d+)D)?(?:T(\d+)H)?$`)

// trueSettings decodes the fields without the library, whose mistakes would otherwise cancel out.
func trueSettings(p sim.PIMPolicy) (s pim.Settings) {
	type wireRule struct {
		IsEnabled                   bool
		ClaimValue, MaximumDuration string
		EnabledRules                []string
	}
	decode := func(id string) (r wireRule) {
		if err := json.Unmarshal(p.Rules[id], &r); err != nil {
			panic(err)
		}
		return r
	}
	duration := func(id string) time.Duration {
		parts := daysAndHours.FindStringSubmatch(decode(id).MaximumDuration)
		days, _ := strconv.Atoi(parts[1]) // none: zero
		hours, _ := strconv.Atoi(parts[2])
		return time.Duration(days)*day + time.Duration(hours)*time.Hour
	}
	if r := decode(contextRule); r.IsEnabled {
		s.Activation.AuthenticationContext = r.ClaimValue
	}
	enabled := decode(mfaRule).EnabledRules
	s.Activation.RequireMFA = slices.Contains(enabled, "MultiFactorAuthentication")
	s.Activation.RequireTicket = slices.Contains(enabled, "Ticketing")
	s.Activation.RequireJustification = slices.Contains(enabled, "Justification")
	s.Activation.MaximumDuration, s.Eligible.MaximumDuration = duration(activationRule), duration(eligibleRule)
	return s
}

// An intent is one part of an update's change.
type intent struct {
	name    string
	touches []string
	apply   func(*pim.Settings)
}

func protectWith(mfa bool, context string) func(*pim.Settings) {
	return func(s *pim.Settings) { s.Activation.RequireMFA, s.Activation.AuthenticationContext = mfa, context }
}

var (
	protectionFields = []string{contextField, mfaField}

	addHour        = intent{"add an hour", []string{hoursField}, func(s *pim.Settings) { s.Activation.MaximumDuration += time.Hour }}
	dropProtection = intent{"drop protection", protectionFields, protectWith(false, "")}
	useMFA         = intent{"use MFA", protectionFields, protectWith(true, "")}
	contextToMFA   = intent{"if a context is on use MFA", protectionFields, func(s *pim.Settings) {
		if s.Activation.AuthenticationContext != "" {
			useMFA.apply(s)
		}
	}}
	mfaToContext = intent{"if MFA is on use c1", protectionFields, func(s *pim.Settings) {
		if s.Activation.RequireMFA {
			protectWith(false, "c1")(s)
		}
	}}

	// A change has at most one intent from each group, so they do not undo each other. Repeats make one more likely.
	intentGroups = [][]intent{
		{contextToMFA, contextToMFA, contextToMFA, useMFA, useMFA, mfaToContext, mfaToContext, {"use c2", protectionFields, protectWith(false, "c2")}, dropProtection},
		{
			{"set ticket", []string{ticketField}, func(s *pim.Settings) { s.Activation.RequireTicket = true }},
			{"clear ticket", []string{ticketField}, func(s *pim.Settings) { s.Activation.RequireTicket = false }},
			{"set justification", []string{justificationField}, func(s *pim.Settings) { s.Activation.RequireJustification = true }},
			{"clear justification", []string{justificationField}, func(s *pim.Settings) { s.Activation.RequireJustification = false }},
		},
		{
			addHour, addHour,
			{"90 days", []string{daysField}, func(s *pim.Settings) { s.Eligible.MaximumDuration = 90 * day }},
			{"365 days", []string{daysField}, func(s *pim.Settings) { s.Eligible.MaximumDuration = 365 * day }},
		},
	}
)

// A change is what one update asks for. A Get has none.
type change []intent

func (c change) apply(s *pim.Settings) {
	for _, i := range c {
		i.apply(s)
	}
}

func (c change) has(wanted intent) bool {
	return slices.ContainsFunc(c, func(i intent) bool { return i.name == wanted.name })
}

func (c change) touches(field string) bool {
	return slices.ContainsFunc(c, func(i intent) bool { return slices.Contains(i.touches, field) })
}

func (c change) names() (names []string) {
	for _, i := range c {
		names = append(names, i.name)
	}
	return names
}
