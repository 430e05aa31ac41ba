package refusal

import (
	"slices"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/reason"
)

// A row matches an answer that has one of its codes, at any depth, and its text, if it gives those.
type row struct {
	reason reason.Reason // empty: looks like a later row, but is none of our business
	status int           // zero: any
	codes  []string
	text   string // in lower case; only where the code is shared, since messages may be localised
	when   func(*answer) bool

	action   string        // what is refused, where the message does not say
	provider string        // for a data plane, whose data actions are needed
	bound    time.Duration // where the service's differs from the reason's
}

func codes(c ...string) []string { return c }

// The first row that matches decides.
var table = []row{
	{status: 404, when: (*answer).asksExistence, reason: reason.NotFound},

	// Some of the deployment may have been applied, so nothing may be sent again.
	{codes: codes("DeploymentFailed", "ResourceDeploymentFailure")},
	{codes: codes("AuthorizationFailed"), text: "provider must be registered"},
	{codes: codes("ForbiddenByPolicy"), text: "on-behalf-of", reason: reason.Unsupported},

	// Resource Manager.
	{codes: codes("DenyAssignmentAuthorizationFailed"), reason: reason.DenyAssignment},
	{codes: armDenials, text: "blocked by deny assignments", reason: reason.DenyAssignment},
	{codes: armDenials, text: "because of the deny assignment", reason: reason.DenyAssignment},
	{codes: armDenials, text: "has an authorization with abac condition", reason: reason.ConditionNotMet},
	{codes: armDenials, text: "is not authorized to access linked subscription", reason: reason.WrongTenant},
	{codes: codes("InvalidAuthenticationTokenTenant"), reason: reason.WrongTenant},
	{codes: codes("RequestDisallowedByAzure", "RequestDisallowedByPolicy"), text: "through mfa", reason: reason.MFARequired},
	{codes: codes("RequestDisallowedByAzure"), status: 401, reason: reason.MFARequired},
	{codes: codes("RequestDisallowedByPolicy", "RequestDisallowedByAzure", "ForbiddenByGovernancePolicy"), reason: reason.AzurePolicy},
	{codes: codes("ScopeLocked"), reason: reason.Locked},
	{codes: codes("AadPremiumLicenseRequired"), reason: reason.Licence},
	{codes: codes("AuthorizationFailed", "LinkedAuthorizationFailed", "LinkedAccessCheckFailed"), reason: reason.AccessRefused},
	{codes: codes("InvalidTemplateDeployment"), text: "authorization failed for template resource", reason: reason.AccessRefused},
	{codes: codes("BadRequest"), text: "of type 'write' is required on the management group", reason: reason.AccessRefused, action: groupWrite},
	{codes: codes("BadRequest"), text: "access is required on the management group", reason: reason.AccessRefused, action: GroupRead},
	{status: 403, when: (*answer).isBareHead, reason: reason.AccessRefused},
	{status: 403, codes: codes("InsufficientPermissions"), when: (*answer).isResourceManager, reason: reason.AccessRefused},
	{codes: codes("PrincipalNotFound", "ServicePrincipalNotFound", "SubjectNotFound"), reason: reason.Directory},
	{codes: codes("RoleDefinitionDoesNotExist", "RoleAssignmentScopeNotAssignableToRoleDefinition", "ManagementGroupNotFound"), reason: reason.Replication},
	{status: 400, codes: codes("PolicyDefinitionNotFound", "PolicySetDefinitionNotFound"), reason: reason.Replication},
	{status: 400, text: "for the hierarchy changes to apply", reason: reason.Replication, bound: 30 * time.Minute},
	{codes: codes("SubscriptionNotFound"), reason: reason.NotFound},

	// Key Vault.
	{codes: codes("ForbiddenByFirewall", "ForbiddenByConnection"), reason: reason.Firewall},
	{codes: codes("ForbiddenByRbac"), when: (*answer).namesDenyAssignment, reason: reason.DenyAssignment},
	{codes: codes("ForbiddenByRbac"), reason: reason.AccessRefused, provider: vaultProvider},
	{text: "forbiddenbyrbac", reason: reason.AccessRefused, provider: vaultProvider},
	{status: 403, codes: codes("AccessDenied"), text: "microsoft.keyvault/managedhsm", reason: reason.ServiceRole},
	{status: 403, codes: codes("AccessDenied", "ForbiddenByPolicy"), when: (*answer).isVault, reason: reason.AccessPolicy},
	{status: 401, text: "akv10032", reason: reason.WrongTenant},
	{status: 409, codes: codes("ObjectIsBeingDeleted", "ObjectIsBeingRecovered"), reason: reason.Transition},

	// A resource's own identity.
	{codes: codes("KeyVaultAccessForbidden", "KeyVaultAuthenticationFailure", "CustomPrivateDNSZoneMissingPermissionError"), reason: reason.ResourceIdentity},
	{codes: codes("InvalidParameterValueInContainerTemplate"), text: "using managed identity", reason: reason.ResourceIdentity},

	// Storage, App Configuration, Cosmos DB, Service Bus and AI services.
	{status: 403, codes: codes("AuthorizationPermissionMismatch"), reason: reason.AccessRefused, provider: "Microsoft.Storage"},
	{status: 403, codes: codes("AuthorizationFailure", "AuthorizationSourceIPMismatch", "ip-address-rejected", "nsp-rejected"), reason: reason.Firewall},
	{status: 403, when: (*answer).isBareAppConfiguration, reason: reason.AccessRefused, provider: "Microsoft.AppConfiguration", bound: 15 * time.Minute},
	{status: 403, codes: codes("substatus5300"), reason: reason.Unsupported},
	{status: 403, text: "cannot be authorized by aad token in data plane", reason: reason.Unsupported},
	{status: 403, text: "cosmos db account firewall", reason: reason.Firewall},
	{status: 403, codes: codes("substatus5301"), reason: reason.ServiceRole},
	{status: 403, text: "does not have required rbac permissions", reason: reason.ServiceRole},
	{status: 401, text: "ip has been prevented to connect", reason: reason.Firewall},
	{status: 401, text: "claims are required", reason: reason.AccessRefused, provider: "Microsoft.ServiceBus"},
	{status: 401, text: "claim(s) are required", reason: reason.AccessRefused, provider: "Microsoft.EventHub"},
	{status: 401, codes: codes("PermissionDenied"), text: "principal", reason: reason.AccessRefused, provider: "Microsoft.CognitiveServices"},

	// Microsoft Graph.
	{text: "backing application of the service principal being created", reason: reason.Directory},
	{codes: codes("PermissionScopeNotGranted", "Authorization_RequestDenied"), reason: reason.APIPermission},
	{codes: codes("ResourceTypeNotSupported"), text: "onboarding", reason: reason.Unsupported},
	{codes: codes("Request_ResourceNotFound"), reason: reason.Directory},
	{text: "queried reference-property objects are not present", reason: reason.Directory},
	{status: 400, text: "does not reference a valid application object", reason: reason.Directory},
	{status: 400, text: "not a valid reference update", reason: reason.Directory},

	// The token endpoint. A provider that signs in for the caller quotes the same numbers.
	{codes: newApplication, when: (*answer).isSignIn, reason: reason.SignIn},
	{codes: newApplication, reason: reason.Directory},
	{codes: codes("AADSTS50076", "AADSTS50079", "AADSTS50078"), when: (*answer).isSignIn, reason: reason.MFARequired},
	{codes: codes("AADSTS90002", "AADSTS50020"), when: (*answer).isSignIn, reason: reason.WrongTenant},
	{codes: codes("AADSTS7000222", "AADSTS7002138", "AADSTS700024", "AADSTS500011"), when: (*answer).isSignIn, reason: reason.BadCredential},
}

// GroupRead is the action of reading a management group.
const GroupRead = "Microsoft.Management/managementGroups/read"

const (
	groupWrite    = "Microsoft.Management/managementGroups/write"
	vaultProvider = "Microsoft.KeyVault"
)

var (
	armDenials     = codes("AuthorizationFailed", "LinkedAuthorizationFailed", "LinkedAccessCheckFailed", "InvalidTemplateDeployment")
	newApplication = codes("AADSTS700016", "AADSTS70001", "AADSTS7000215", "AADSTS7000229", "AADSTS65001",
		"AADSTS70021", "AADSTS700211", "AADSTS700212", "AADSTS700213", "AADSTS70025")
)

// lookUp returns a row without a reason if none matches.
func lookUp(a *answer) row {
	text := strings.ToLower(a.text)
	for _, r := range table {
		if (r.status == 0 || r.status == a.status) && (r.codes == nil || slices.ContainsFunc(r.codes, a.hasCode)) &&
			strings.Contains(text, r.text) && (r.when == nil || r.when(a)) {
			return r
		}
	}
	return row{}
}
