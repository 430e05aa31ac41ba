package waitfor

import (
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/wait"
)

// Verdict is what the evidence says of a refusal.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota // it may be lag, and nothing shows whether it is
	Pending                // a recent change explains it
	Denied                 // waiting will not help
)

// String returns "unknown", "pending" or "denied".
func (v Verdict) String() string { return wait.Verdict(v).String() }

// Reason is why a verdict was reached. Later releases may add reasons.
type Reason string

// The reasons for Pending.
const (
	ReasonRecentWrite Reason = wait.RecentWrite         // a write through the Policy, by Grant, or named with WithChange
	ReasonNewScope    Reason = wait.NewScope            // the management group or subscription is new
	ReasonRecentGrant Reason = wait.RecentGrant         // a role that allows the action was assigned or changed recently
	ReasonSettling           = Reason(refusal.Settling) // the grant cannot be probed and is not yet Limits.Settle old
)

// The reasons for Denied. The first two come with Unknown if the call ended within the grace period.
const (
	ReasonNoGrant         Reason = wait.NoGrant                   // no role allows the action
	ReasonGroupNotFound   Reason = wait.GroupMissing              // the management group does not exist
	ReasonNotActivated    Reason = wait.NotActivated              // only a role that is eligible in PIM allows the action
	ReasonDenyAssignment         = Reason(refusal.DenyAssignment) // a deny assignment blocks the action
	ReasonConditionNotMet        = Reason(refusal.Condition)      // the request does not meet a role's ABAC condition
	ReasonFirewall               = Reason(refusal.Firewall)       // network rules keep the client out
	ReasonWrongTenant            = Reason(refusal.WrongTenant)    // the token is from another tenant
	ReasonAzurePolicy            = Reason(refusal.AzurePolicy)    // Azure Policy forbids the request
	ReasonLicence                = Reason(refusal.Licence)        // the tenant lacks a licence
	ReasonMFARequired            = Reason(refusal.MFA)            // the sign-in was made without MFA
	ReasonAPIPermission          = Reason(refusal.APIPermission)  // the token lacks a Microsoft Graph permission
	ReasonLocked                 = Reason(refusal.Lock)           // a resource lock forbids the request
	ReasonUnsupported            = Reason(refusal.Unsupported)    // the service never allows this for this caller or object
	ReasonBadCredential          = Reason(refusal.BadCredential)  // the secret or assertion has expired or does not fit
)

// The reasons for Unknown.
const (
	ReasonEvidenceUnreadable Reason = wait.Unreadable                  // assignments or their roles could not be read
	ReasonOldGrant           Reason = wait.OldGrant                    // a role has long allowed the action
	ReasonPollRefused        Reason = wait.PollRefused                 // Retry's operation was accepted, and its poll refused
	ReasonUnverifiable              = Reason(refusal.Unverifiable)     // access rests on a condition or a group's membership
	ReasonAccessRefused             = Reason(refusal.RBAC)             // the refusal names no action, or is another identity's
	ReasonAccessPolicy              = Reason(refusal.AccessPolicy)     // a vault's access policies refuse the caller
	ReasonServiceRole               = Reason(refusal.ServiceRole)      // the service's own role system refuses the caller
	ReasonResourceIdentity          = Reason(refusal.ResourceIdentity) // the resource's identity was refused, not the caller
	ReasonDirectory                 = Reason(refusal.Directory)        // a principal or directory object is not known
	ReasonSignIn                    = Reason(refusal.SignIn)           // the application or its credential is not known
	ReasonReplication               = Reason(refusal.Replication)      // a definition, assignment or hierarchy change does not show
	ReasonTransition                = Reason(refusal.Transition)       // a vault object is being deleted or recovered
	ReasonNotKnownToPIM             = Reason(refusal.NotKnownToPIM)    // PIM does not show the policy
	ReasonStalePolicy               = Reason(refusal.StalePolicy)      // PIM lists an old ID, or does not show a write
	ReasonNameNotResolved           = Reason(refusal.Unresolved)       // the vault's host name does not resolve
	ReasonUnavailable               = Reason(refusal.Unavailable)      // the service is throttling or failing
	ReasonShouldRetry               = Reason(refusal.Custom)           // the caller's ShouldRetry asked for the wait
)

// explanations says what was seen and, where there is something, what to do.
var explanations = map[Reason]string{
	ReasonRecentWrite: "a recent write has not taken effect yet",
	ReasonNewScope:    "the scope is new, and roles have not reached it yet",
	ReasonRecentGrant: "a role that allows it was granted recently and is not in force yet",
	ReasonSettling:    "the grant is new and cannot be probed, so it is given time to settle",

	ReasonNoGrant:         "none of its role assignments allows this; assign a role that does",
	ReasonGroupNotFound:   "the management group does not exist",
	ReasonNotActivated:    "a role that allows this is eligible but not activated; activate it in PIM",
	ReasonDenyAssignment:  "a deny assignment blocks this, whatever roles are held",
	ReasonConditionNotMet: "the request does not meet the condition on its role assignment",
	ReasonFirewall:        "network rules keep this client out; allow its address or use a private endpoint",
	ReasonWrongTenant:     "the token is not for the tenant that holds the resource",
	ReasonAzurePolicy:     "Azure Policy forbids the request; change it or get an exemption",
	ReasonLicence:         "the tenant has no Microsoft Entra ID P2 or Governance licence",
	ReasonMFARequired:     "multi-factor authentication is required; sign in again with it",
	ReasonAPIPermission:   "the token lacks a Microsoft Graph permission; grant it and sign in again",
	ReasonLocked:          "a resource lock forbids the request",
	ReasonUnsupported:     "the service does not support this for this caller or type of object",
	ReasonBadCredential:   "the credential has expired or does not fit the request",

	ReasonEvidenceUnreadable: "its role assignments could not be read, so this may be lag or a missing role",
	ReasonOldGrant:           "a role has long allowed this, yet Azure refuses; a new group membership needs a new token",
	ReasonPollRefused:        "polling the operation was refused; put a retrypolicy.Policy on the client to wait for that",
	ReasonUnverifiable:       "access rests on a condition or a group membership that only Azure can evaluate",
	ReasonAccessRefused:      "there is no evidence to weigh, so this may be lag or a missing role",
	ReasonAccessPolicy:       "the vault's access policies do not allow this, or not yet",
	ReasonServiceRole:        "the service's own roles do not allow this, or not yet",
	ReasonResourceIdentity:   "the resource's own identity has no access, or not yet",
	ReasonDirectory:          "the directory does not know the object, or not yet; check its ID",
	ReasonSignIn:             "Microsoft Entra ID does not know the application or its credential, or not yet",
	ReasonReplication:        "a definition, an assignment or a change to the hierarchy does not show, or not yet",
	ReasonTransition:         "the object is still being deleted or recovered",
	ReasonNotKnownToPIM:      "PIM does not show the policy, or not yet",
	ReasonStalePolicy:        "PIM does not show the policy's new ID or latest write, or not yet",
	ReasonNameNotResolved:    "the host name does not resolve; check the vault's name",
	ReasonUnavailable:        "the service is throttling or failing",
	ReasonShouldRetry:        "ShouldRetry asked for another try",
}
