package pim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// fold is how the service's names and addresses are compared.
func fold(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// setKey is the same for lists that differ in order, case or duplicates.
func setKey(list []string) string {
	folded := make([]string, len(list))
	for i, s := range list {
		folded[i] = fold(s)
	}
	slices.Sort(folded)
	return fmt.Sprintf("%q", slices.Compact(folded))
}

// oneOf returns the usual spelling of value, if it is among known.
func oneOf[T ~string](value T, known ...T) (T, bool) {
	for _, k := range known {
		if fold(string(k)) == fold(string(value)) {
			return k, true
		}
	}
	return value, false
}

type authenticationContext struct{ id *string }

func (c authenticationContext) values() []value {
	return []value{{"AuthenticationContext", fold(*c.id)}}
}

func (c authenticationContext) read(o object) {
	if field[bool](o, "isEnabled") {
		*c.id = field[string](o, "claimValue")
	}
}

func (c authenticationContext) write(o object, _ Kind) error {
	set(o, "isEnabled", fold(*c.id) != "")
	set(o, "claimValue", fold(*c.id))
	return nil
}

type enablement struct{ mfa, justification, ticket *bool }

type flag struct {
	name string
	on   *bool
}

func (e enablement) flags() []flag {
	return []flag{{"MultiFactorAuthentication", e.mfa}, {"Justification", e.justification}, {"Ticketing", e.ticket}}
}

func (f flag) is(name string) bool { return strings.EqualFold(f.name, name) }

func (e enablement) values() []value {
	return []value{{"RequireMFA", fmt.Sprint(*e.mfa)}, {"RequireJustification", fmt.Sprint(*e.justification)}, {"RequireTicket", fmt.Sprint(*e.ticket)}}
}

func (e enablement) read(o object) {
	enabled := field[[]string](o, "enabledRules")
	for _, f := range e.flags() {
		*f.on = slices.ContainsFunc(enabled, f.is)
	}
}

func (e enablement) write(o object, _ Kind) error {
	enabled := field[[]string](o, "enabledRules")
	for _, f := range e.flags() {
		if !*f.on {
			enabled = slices.DeleteFunc(enabled, f.is)
		} else if !slices.ContainsFunc(enabled, f.is) {
			enabled = append(enabled, f.name)
		}
	}
	setList(o, "enabledRules", enabled)
	return nil
}

type expiration struct {
	required *bool // nil for activations, which always expire
	maximum  *time.Duration
}

func (e expiration) isRequired() bool { return e.required == nil || *e.required }

func (e expiration) values() []value {
	return []value{{"RequireExpiration", fmt.Sprint(e.isRequired())}, {"MaximumDuration", e.maximum.String()}}
}

func (e expiration) read(o object) {
	if e.required != nil {
		*e.required = field[bool](o, "isExpirationRequired")
	}
	*e.maximum = maximumDuration(o)
}

// maximumDuration is zero for a duration that is absent or unreadable.
func maximumDuration(o object) time.Duration {
	d, _ := ParseDuration(field[string](o, "maximumDuration"))
	return d
}

func (e expiration) write(o object, _ Kind) error {
	switch d := *e.maximum; {
	case d < 0:
		return fmt.Errorf(".MaximumDuration is negative: %v", d)
	case d == 0 && e.isRequired():
		return errors.New(".MaximumDuration is zero, but an expiry is required")
	case d == maximumDuration(o): // untouched, so it keeps its text
	case d%time.Second != 0:
		return fmt.Errorf(".MaximumDuration is %v: want whole seconds, such as 8*time.Hour", d)
	default:
		set(o, "maximumDuration", FormatDuration(d))
	}
	if e.required != nil {
		set(o, "isExpirationRequired", *e.required)
	}
	return nil
}

func (n *Notification) values() []value {
	return []value{{"Level", fold(string(n.Level))}, {"DefaultRecipients", fmt.Sprint(n.DefaultRecipients)}, {"Recipients", setKey(n.Recipients)}}
}

func knownLevel(level NotificationLevel) (NotificationLevel, bool) {
	return oneOf(level, NotifyNone, NotifyCritical, NotifyAll)
}

func (n *Notification) read(o object) {
	n.Level, _ = knownLevel(field[NotificationLevel](o, "notificationLevel"))
	n.DefaultRecipients = field[bool](o, "isDefaultRecipientsEnabled")
	n.Recipients = append([]string(nil), field[[]string](o, "notificationRecipients")...)
}

func (n *Notification) write(o object, _ Kind) error {
	if fold(string(n.Level)) != fold(field[string](o, "notificationLevel")) {
		level, ok := knownLevel(n.Level)
		if !ok {
			return fmt.Errorf(".Level is %q: want NotifyNone, NotifyCritical or NotifyAll", n.Level)
		}
		set(o, "notificationLevel", string(level))
	}
	var recipients []string
	seen := map[string]bool{}
	for i, address := range n.Recipients {
		if fold(address) == "" {
			return fmt.Errorf(".Recipients[%d] is empty", i)
		}
		if !seen[fold(address)] {
			seen[fold(address)] = true
			recipients = append(recipients, strings.TrimSpace(address))
		}
	}
	set(o, "isDefaultRecipientsEnabled", n.DefaultRecipients)
	setList(o, "notificationRecipients", recipients)
	return nil
}
