package waitfortest

import (
	"time"

	"github.com/azsettle/azsettle/internal/sim"
)

// ManagementGroup describes a management group.
type ManagementGroup struct {
	Name   string
	Parent string        // a name or an ID; the root if empty
	Lag    time.Duration // until it inherits roles
}

// AddManagementGroup adds a group and returns its ID.
func (a *Azure) AddManagementGroup(g ManagementGroup) string {
	return a.sim.AddGroup(sim.Group{Name: g.Name, Parent: g.Parent, Lag: g.Lag})
}

// Subscription describes a subscription.
type Subscription struct {
	ID     string        // a GUID; generated if empty
	Parent string        // a management group's name or ID; the root if empty
	Lag    time.Duration // until it inherits roles
}

// AddSubscription adds a subscription, or moves the one with that GUID, and returns its scope.
func (a *Azure) AddSubscription(s Subscription) string {
	return a.sim.AddSubscription(sim.Subscription{ID: s.ID, Parent: s.Parent, Lag: s.Lag})
}

// AddResourceGroup adds a resource group to a subscription, given by GUID or scope, and returns its ID.
func (a *Azure) AddResourceGroup(subscription, name string) string {
	return a.sim.AddResourceGroup(subscription, name)
}

// AddResource adds a resource of any type, and its resource group if that is missing.
func (a *Azure) AddResource(id string) { a.sim.AddResource(id) }

// PrincipalType is a kind of directory object, spelled as in a role assignment.
type PrincipalType string

// The kinds of principal.
const (
	ServicePrincipal = PrincipalType(sim.ServicePrincipal)
	User             = PrincipalType(sim.User)
	SecurityGroup    = PrincipalType(sim.SecurityGroup)
)

// Principal describes a directory object.
type Principal struct {
	ID   string        // generated if empty
	Type PrincipalType // ServicePrincipal if empty
	Lag  time.Duration // until Graph and Resource Manager know it
}

// AddPrincipal adds a directory object and returns its object ID.
func (a *Azure) AddPrincipal(p Principal) string {
	return a.sim.AddPrincipal(sim.Principal{ID: p.ID, Type: sim.PrincipalType(p.Type), Lag: p.Lag}).ID
}

// AddMember puts a principal in a security group. Only tokens issued from now on carry the group's roles.
func (a *Azure) AddMember(groupID, memberID string) { a.sim.AddMember(groupID, memberID) }

// Vault describes a key vault.
type Vault struct {
	Name           string
	ResourceGroup  string        // a resource group's ID; ResourceGroupScope if empty
	AccessPolicies bool          // use access policies and ignore data roles
	Firewall       bool          // refuse every caller's address
	Lag            time.Duration // until its name resolves
}

// AddVault adds a vault and returns its resource ID and its URL.
func (a *Azure) AddVault(v Vault) (id, url string) {
	return a.sim.AddVault(sim.Vault{
		Name: v.Name, ResourceGroup: v.ResourceGroup, AccessPolicies: v.AccessPolicies, Firewall: v.Firewall, DNSLag: v.Lag,
	})
}

// AddSecret puts a secret in the vault with that name or ID.
func (a *Azure) AddSecret(vault, name, value string) {
	a.sim.AddSecret(vault, sim.Item{Name: name, Value: value})
}
