package journal

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
)

// networkRules are a resource's firewall, as any of the providers spells it.
type networkRules struct {
	DefaultAction       string
	IPRules             []ipRule
	VirtualNetworkRules []struct{}
}

type ipRule struct{ Value, IPAddressOrRange, IPMask string }

// networkSettings are the properties that bear on who may connect.
type networkSettings struct {
	networkRules
	NetworkACLs, NetworkRuleSet  networkRules
	PublicNetworkAccess          string
	StartIPAddress, EndIPAddress string // of a firewall rule
}

// rules returns whichever rules were sent, and whether there were any.
func (s networkSettings) rules() (networkRules, bool) {
	for _, r := range []networkRules{s.NetworkACLs, s.NetworkRuleSet, s.networkRules} {
		if r.DefaultAction != "" || r.IPRules != nil || r.VirtualNetworkRules != nil {
			return r, true
		}
	}
	return networkRules{}, false
}

// mayAdmit reports whether the settings may let a client in. Most services do not tell its address.
func (s networkSettings) mayAdmit(client netip.Addr) bool {
	rules, hasRules := s.rules()
	switch {
	case strings.EqualFold(s.PublicNetworkAccess, "Disabled"):
		return false
	case s.StartIPAddress != "":
		return !client.IsValid() || s.spans(client)
	case !hasRules, strings.EqualFold(rules.DefaultAction, "Allow"):
		return true
	case !client.IsValid():
		return len(rules.IPRules)+len(rules.VirtualNetworkRules) > 0
	case client.IsPrivate():
		return len(rules.VirtualNetworkRules) > 0
	}
	return slices.ContainsFunc(rules.IPRules, func(r ipRule) bool { return r.contains(client) })
}

func (s networkSettings) spans(client netip.Addr) bool {
	start, _ := netip.ParseAddr(s.StartIPAddress)
	end, _ := netip.ParseAddr(s.EndIPAddress)
	return start.IsUnspecified() || !client.Less(start) && !end.Less(client) // 0.0.0.0 stands for Azure's own services
}

func (r ipRule) contains(client netip.Addr) bool {
	text := strings.TrimSpace(cmp.Or(r.Value, r.IPAddressOrRange, r.IPMask))
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Contains(client)
	}
	return text == client.String()
}

func opened(x exchange) {
	resource := x.id.Resource()
	isRule := x.isChild("firewallrules") || x.isChild("networkrulesets")
	// The rules that a resource is created with hold from the start.
	creates := x.is(http.MethodPut) && (x.status() == http.StatusCreated || x.status() == http.StatusAccepted)
	hasHost := resource != x.id.Container() && !isAny(resource, removableTypes)
	changesResource := x.id == resource && hasHost && !creates
	if !x.is(http.MethodPut) && !x.is(http.MethodPatch) || !isRule && !changesResource {
		return
	}
	var sent struct{ Properties networkSettings }
	refusal.DecodeRequest(x.req, &sent)
	settings := sent.Properties
	_, hasRules := settings.rules()
	replacesAll := x.is(http.MethodPut) && x.id.Is(scope.Vaults)
	if !hasRules && !replacesAll && settings.PublicNetworkAccess == "" && settings.StartIPAddress == "" {
		return
	}
	id, name := x.subject+"/network", strings.ToLower(resource.Name())
	x.journal.amend(x.who, Opened, name, func(earlier *Write) { earlier.ended = earlier.ended || earlier.ID == id })
	x.add(name, Write{Effect: Opened, ID: id, Scope: resource, Particulars: &Particulars{network: &settings}})
}

func refusesAdmitted(a Answer, w Write) bool {
	// The table of refusals knows how the firewalls of vaults and storage accounts answer.
	mayBeFirewall := a.Refusal.Reason == reason.Forbidden && w.Scope.HostType() == ""
	return (a.Refusal.Reason == reason.Firewall || mayBeFirewall) && w.Scope.Serves(hostOf(a)) && w.network.mayAdmit(a.Refusal.Client)
}
