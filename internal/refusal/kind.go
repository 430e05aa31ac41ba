package refusal

import (
	"slices"
	"time"
)

// Kind is a sort of refusal. Its text is the public reason, unless evidence gives a better one.
type Kind string

// Kinds that time may end.
const (
	RBAC             Kind = "AccessRefused"    // Azure RBAC, the only kind that role assignments can judge
	AccessPolicy     Kind = "AccessPolicy"     // a vault's access policies
	ServiceRole      Kind = "ServiceRole"      // a role system of the service's own
	ResourceIdentity Kind = "ResourceIdentity" // the resource's identity was refused, not the caller
	Directory        Kind = "Directory"        // a principal or directory object is not known yet
	SignIn           Kind = "SignIn"           // the token endpoint does not know an application or its secret yet
	Replication      Kind = "Replication"      // a definition or a place in the hierarchy is not known yet
	Transition       Kind = "Transition"       // a vault object is being deleted or recovered
	NotFound         Kind = "NotFound"         // an answer like any other, unless the thing was just created
)

// Kinds that are not in the table. Callers of the wait loop make them.
const (
	Custom        Kind = "ShouldRetry"
	Settling      Kind = "Settling"
	Unverifiable  Kind = "Unverifiable"
	NotKnownToPIM Kind = "NotKnownToPIM"
	StalePolicy   Kind = "StalePolicy"
	Unresolved    Kind = "NameNotResolved"
	Unavailable   Kind = "Unavailable"
)

// Kinds that waiting cannot fix.
const (
	DenyAssignment Kind = "DenyAssignment"
	Condition      Kind = "ConditionNotMet"
	Firewall       Kind = "Firewall"
	WrongTenant    Kind = "WrongTenant"
	AzurePolicy    Kind = "AzurePolicy"
	Licence        Kind = "Licence"
	MFA            Kind = "MFARequired"
	APIPermission  Kind = "APIPermission"
	Lock           Kind = "Locked"
	Unsupported    Kind = "Unsupported"
	BadCredential  Kind = "BadCredential"
)

var finalKinds = []Kind{
	DenyAssignment, Condition, Firewall, WrongTenant, AzurePolicy, Licence, MFA, APIPermission, Lock, Unsupported, BadCredential,
}

// Final reports whether waiting cannot fix this kind.
func (k Kind) Final() bool { return slices.Contains(finalKinds, k) }

// AboutAccess reports whether this kind says that a principal lacks a grant.
func (k Kind) AboutAccess() bool { return k == RBAC || k == AccessPolicy || k == ServiceRole }

// Bound is how long the service is known to take over the changes behind this refusal.
func (r *Refusal) Bound(need Need) time.Duration {
	switch {
	case r.bound != 0:
		return r.bound
	case r.Kind == Directory, r.Kind == SignIn, r.Kind == NotKnownToPIM, r.Kind == StalePolicy:
		return 5 * time.Minute
	case r.Kind == Unresolved:
		return 2 * time.Minute
	case need.At().Container().IsGroup():
		return 20 * time.Minute
	}
	return 10 * time.Minute
}
