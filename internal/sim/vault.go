package sim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

const vaultKind = "Microsoft.KeyVault/vaults"

// OldestVaultAPI is the oldest version of Key Vault's control plane that Azure serves after 27 February 2027.
const OldestVaultAPI = "2026-02-01"

// checkVaultAPI refuses a retired version, whatever the date. Azure has not said what its answer will be, so this is
// its answer to a version that does not exist.
func checkVaultAPI(c *call, kind string) reply {
	if version := c.query.Get("api-version"); hasPrefixFold(kind, "Microsoft.KeyVault/") && version < OldestVaultAPI {
		return gatewayError(http.StatusBadRequest, "InvalidApiVersionParameter",
			"The api-version '%s' is invalid. Microsoft.KeyVault supports '%s' and later.", version, OldestVaultAPI)
	}
	return reply{}
}

// Vault describes a key vault.
type Vault struct {
	Name           string
	ResourceGroup  string        // a resource group's ID; ResourceGroupScope if empty
	AccessPolicies bool          // use access policies and ignore data roles
	Firewall       bool          // refuse every caller with ForbiddenByFirewall, naming ClientAddress
	PrivateOnly    bool          // refuse every caller with ForbiddenByConnection
	DNSLag         time.Duration // until its name resolves
	Age            time.Duration // how far its systemData is backdated
}

// AccessPolicy gives a principal permissions, such as "get", "set" or "all", on a vault that uses access policies.
type AccessPolicy struct {
	Principal                   string // an object ID; CallerID if empty
	Secrets, Keys, Certificates []string
	Lag                         time.Duration // until it is enforced
}

type vault struct {
	Vault
	id, url  string
	location string
	resolves time.Time
	created  time.Time
	policies history[[]policyEntry]
	items    map[itemKey]*item
	contacts []object
}

// A policyEntry is an access policy as Resource Manager spells it. Permissions are keyed by collection.
type policyEntry struct {
	TenantID    string              `json:"tenantId"`
	ObjectID    string              `json:"objectId"`
	Permissions map[string][]string `json:"permissions"`
}

// AddVault adds a vault, or changes the settings of the one with that name, and returns its resource ID and its URL.
func (a *Azure) AddVault(spec Vault) (id, url string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.addResource(cmp.Or(spec.ResourceGroup, ResourceGroupScope) + "/providers/" + vaultKind + "/" + spec.Name)
	v := a.setVault(r.id, spec)
	a.publish(v, time.Now().Add(-spec.Age))
	return v.id, v.url
}

// AddAccessPolicy adds to the access policies of the vault with that name or ID.
func (a *Azure) AddAccessPolicy(vault string, p AccessPolicy) {
	a.mu.Lock()
	defer a.mu.Unlock()
	v := a.mustVault(vault)
	entry := policyEntry{TenantID, cmp.Or(p.Principal, CallerID), map[string][]string{
		secrets: orEmpty(p.Secrets), keys: orEmpty(p.Keys), certificates: orEmpty(p.Certificates),
	}}
	v.policies.set(a.after(p.Lag), append(slices.Clone(v.policies.in(eventually)), entry))
	a.publish(v, time.Now())
}

func (a *Azure) setVault(id string, spec Vault) *vault {
	name := strings.ToLower(spec.Name)
	v := a.vaults[name]
	if v == nil {
		now := time.Now()
		v = &vault{
			id: id, url: "https://" + name + "." + a.hosts.vault + "/", location: location,
			resolves: now.Add(spec.DNSLag), created: now.Add(-spec.Age), items: map[itemKey]*item{},
		}
		v.policies.set(a.after(0), nil)
		a.vaults[name] = v
	}
	v.Vault = spec
	return v
}

func (a *Azure) mustVault(name string) *vault {
	v := a.vaults[strings.ToLower(lastSegment(name))]
	if v == nil {
		panic("sim: no vault " + name)
	}
	return v
}

// vaultAt finds a vault by its resource ID.
func (a *Azure) vaultAt(id string) *vault {
	if v := a.vaults[strings.ToLower(lastSegment(id))]; v != nil && strings.EqualFold(v.id, id) {
		return v
	}
	return nil
}

// publish stores the vault as a resource, so that reading, listing and deleting it need no code of their own.
func (a *Azure) publish(v *vault, modified time.Time) *resource {
	properties := object{
		"sku": object{"family": "A", "name": "standard"}, "tenantId": TenantID, "vaultUri": v.url,
		"accessPolicies": orEmpty(v.policies.in(eventually)), "enableRbacAuthorization": !v.AccessPolicies,
		"enableSoftDelete": true, "publicNetworkAccess": "Enabled",
	}
	if v.PrivateOnly {
		properties["publicNetworkAccess"] = "Disabled"
	}
	if v.Firewall {
		properties["networkAcls"] = object{"bypass": "AzureServices", "defaultAction": "Deny"}
	}
	return a.store(parseTarget(http.MethodPut, split(v.id)), object{
		"location": v.location, "tags": object{}, "properties": properties,
		"systemData": object{"createdAt": a.timestamp(v.created), "lastModifiedAt": a.timestamp(modified)},
	}, a.cfg.Lags.Resource)
}

func (a *Azure) manageVault(c *call, t target) reply {
	if c.method == http.MethodPatch {
		return notSimulated(c)
	}
	if c.method != http.MethodPut || t.name == "" {
		return a.serveResource(c, t)
	}
	var body struct {
		Location   string
		Properties struct {
			EnableRBACAuthorization *bool
			PublicNetworkAccess     string
			NetworkACLs             struct{ DefaultAction string }
			AccessPolicies          []policyEntry
		}
	}
	if !c.decode(&body) {
		return invalidContent()
	}
	taken := a.vaults[strings.ToLower(t.name)] != nil
	if taken && a.vaultAt(t.id) == nil {
		return errorReply(http.StatusConflict, "VaultAlreadyExists", "The vault name '%s' is already in use.", t.name)
	}
	asked := body.Properties
	// If the request does not choose, a new vault uses roles and an existing one keeps its choice.
	accessPolicies := taken && a.vaultAt(t.id).AccessPolicies
	if asked.EnableRBACAuthorization != nil {
		accessPolicies = !*asked.EnableRBACAuthorization
	}
	v := a.setVault(t.id, Vault{
		Name:           t.name,
		AccessPolicies: accessPolicies,
		Firewall:       strings.EqualFold(asked.NetworkACLs.DefaultAction, "Deny"),
		PrivateOnly:    strings.EqualFold(asked.PublicNetworkAccess, "Disabled"),
		DNSLag:         a.cfg.Lags.VaultDNS,
	})
	v.location, c.changed = cmp.Or(body.Location, v.location), true
	v.policies.set(a.after(a.cfg.Lags.AccessPolicy), asked.AccessPolicies)
	// Azure first says RegisteringDns. This does not, which would cost each demonstration the client's 30 s poll.
	return okReply(a.publish(v, c.now).body)
}

// updateAccessPolicies serves PUT accessPolicies/add, /replace and /remove.
func (a *Azure) updateAccessPolicies(c *call, t target) reply {
	var body struct {
		Properties struct{ AccessPolicies []policyEntry }
	}
	v, verb := a.vaultAt(firstSegments(t.id, 8)), strings.ToLower(t.name)
	switch {
	case c.method != http.MethodPut || !slices.Contains([]string{"add", "replace", "remove"}, verb):
		return notSimulated(c)
	case v == nil:
		return resourceNotFound(t)
	case !c.decode(&body):
		return invalidContent()
	}
	entries := slices.Clone(v.policies.in(eventually))
	for _, asked := range body.Properties.AccessPolicies {
		if verb != "add" {
			entries = slices.DeleteFunc(entries, func(e policyEntry) bool { return strings.EqualFold(e.ObjectID, asked.ObjectID) })
		}
		if verb != "remove" {
			entries = append(entries, asked)
		}
	}
	v.policies.set(a.after(a.cfg.Lags.AccessPolicy), entries)
	a.publish(v, c.now)
	c.changed = true
	return okReply(object{"id": v.id + "/accessPolicies/", "type": vaultKind + "/accessPolicies", "properties": object{"accessPolicies": orEmpty(entries)}})
}
