package journal

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/azsettle/azsettle/internal/rbac"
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

func (r networkRules) count() int { return len(r.IPRules) + len(r.VirtualNetworkRules) }

type ipRule struct{ Value, IPAddressOrRange, IPMask string }

// networkSettings are the properties that bear on who may connect.
type networkSettings struct {
	networkRules
	NetworkACLs, NetworkRuleSet  networkRules
	PublicNetworkAccess          string
	StartIPAddress, EndIPAddress string // of a firewall rule

	// needed is how surely they must let a client in, for its refusal to be lag.
	needed rbac.Match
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

// admits reports whether the settings let a client in. Most services do not tell its address.
func (s networkSettings) admits(client netip.Addr) rbac.Match {
	rules, hasRules := s.rules()
	switch {
	case strings.EqualFold(s.PublicNetworkAccess, "Disabled"):
	case s.StartIPAddress != "":
		if !client.IsValid() || s.spans(client) {
			return rbac.Maybe
		}
	case !hasRules, strings.EqualFold(rules.DefaultAction, "Allow"):
		return rbac.Yes
	case rules.DefaultAction == "" && rules.count() == 0: // Cosmos DB has no firewall then
		return rbac.Yes
	case slices.ContainsFunc(rules.IPRules, func(r ipRule) bool { return r.contains(client) }):
		return rbac.Yes
	case !client.IsValid() && rules.count() > 0:
		return rbac.Maybe
	case client.IsPrivate() && len(rules.VirtualNetworkRules) > 0:
		return rbac.Maybe
	}
	return rbac.No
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

// writesNetworkRules reports whether the request writes a resource that may have a host, or one of its rules.
func (x exchange) writesNetworkRules() bool {
	if x.id == "" || !x.updates() {
		return false
	}
	if x.id != x.id.Resource() {
		return x.isChild("firewallrules") || x.isChild("networkrulesets")
	}
	return x.id != x.id.Container() && !isAny(x.id, removableTypes)
}

// createsResource reports whether a PUT has made a top-level resource. Providers say so in their own ways.
func (x exchange) createsResource() bool {
	if !x.is(http.MethodPut) || x.id != x.id.Resource() {
		return false
	}
	var answer refusal.OperationStatus
	refusal.DecodeResponse(x.resp, &answer)
	state := answer.Properties.ProvisioningState
	switch x.status() {
	case http.StatusCreated:
		return state != "Updating"
	case http.StatusAccepted:
		return x.id.Is(scope.StorageAccounts)
	}
	return state == "RegisteringDns" || state == "Creating"
}

// networkSettings returns those that the request writes, and whether it writes any.
func (x exchange) networkSettings() (networkSettings, bool) {
	var body struct{ Properties networkSettings }
	refusal.DecodeRequest(x.req, &body)
	if _, hasRules := body.Properties.rules(); hasRules || body.Properties.StartIPAddress != "" {
		return body.Properties, true
	}
	resetsRules := x.is(http.MethodPut) && x.id.Is(scope.Vaults)
	if !resetsRules && body.Properties.PublicNetworkAccess == "" {
		return networkSettings{}, false
	}
	// Only the answer shows the rules that the request has left alone.
	access := body.Properties.PublicNetworkAccess
	refusal.DecodeResponse(x.resp, &body)
	body.Properties.PublicNetworkAccess = cmp.Or(access, body.Properties.PublicNetworkAccess)
	return body.Properties, true
}

// networkOf is the ID of the network settings that are written with a resource or rule.
func networkOf(subject string) string { return subject + "/network" }

func opened(x exchange) {
	if !x.writesNetworkRules() {
		return
	}
	settings, found := x.networkSettings()
	if !found {
		return
	}
	settings.needed = rbac.Maybe
	if x.createsResource() { // it had no older rules that could still be in force
		settings.needed = rbac.Yes
	}
	id, resource := networkOf(x.subject), x.id.Resource()
	x.journal.amendWithin(x.who, Opened, id, end)
	x.add(strings.ToLower(resource.Name()), Write{Effect: Opened, ID: id, Scope: resource, Particulars: &Particulars{network: &settings}})
}

func refusesAdmitted(a Answer, w Write) bool {
	// The table of refusals knows how the firewalls of vaults and storage accounts answer.
	mayBeFirewall := a.Refusal.Reason == reason.Firewall || a.Refusal.Reason == reason.Forbidden && w.Scope.HostType() == ""
	return mayBeFirewall && w.Scope.Serves(hostOf(a)) && w.network.admits(a.Refusal.Client) >= w.network.needed
}

func host(a Answer) []string { return scope.ResourceNames(hostOf(a)) }

func hostOf(a Answer) string {
	switch r := a.Refusal; {
	case r.Reason == reason.NoSuchHost:
		return r.Names[0]
	case r.Request != nil:
		return r.Request.URL.Host
	}
	return ""
}

func missesHost(a Answer, w Write) bool {
	return a.Refusal.Reason == reason.NoSuchHost && scope.HostType(hostOf(a)) == scope.Scope(w.ID).HostType()
}
