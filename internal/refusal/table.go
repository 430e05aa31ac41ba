package refusal

import (
	"slices"
	"strings"
	"time"
)

// A row matches an answer that has one of its codes, at any depth, and its text, if it gives those.
type row struct {
	kind   Kind // empty: looks like a later row, but is none of our business
	status int  // zero: any
	codes  []string
	text   string // in lower case; only where the code is shared, since messages may be localised
	when   func(*answer) bool

	action   string        // what is refused, where the message does not say
	provider string        // for a data plane, whose data actions are needed
	bound    time.Duration // where the service's differs from the kind's
}

func codes(c ...string) []string { return c }

// The first row that matches decides.
var table = []row{
	// Some of the deployment may have been applied, so nothing may be sent again.
	{codes: codes("DeploymentFailed", "ResourceDeploymentFailure")},
	{codes: codes("AuthorizationFailed"), text: "provider must be registered"},
	{codes: codes("ForbiddenByPolicy"), text: "on-behalf-of", kind: Unsupported},

	// Resource Manager.
	{codes: codes("DenyAssignmentAuthorizationFailed"), kind: DenyAssignment},
	{codes: armDenials, text: "blocked by deny assignments", kind: DenyAssignment},
	{codes: armDenials, text: "because of the deny assignment", kind: DenyAssignment},
	{codes: armDenials, text: "has an authorization with abac condition", kind: Condition},
	{codes: armDenials, text: "is not authorized to access linked subscription", kind: WrongTenant},
	{codes: codes("InvalidAuthenticationTokenTenant"), kind: WrongTenant},
	{codes: codes("RequestDisallowedByAzure", "RequestDisallowedByPolicy"), text: "through mfa", kind: MFA},
	{codes: codes("RequestDisallowedByAzure"), status: 401, kind: MFA},
	{codes: codes("RequestDisallowedByPolicy", "RequestDisallowedByAzure", "ForbiddenByGovernancePolicy"), kind: AzurePolicy},
	{codes: codes("ScopeLocked"), kind: Lock},
	{codes: codes("AadPremiumLicenseRequired"), kind: Licence},
	{codes: codes("AuthorizationFailed", "LinkedAuthorizationFailed", "LinkedAccessCheckFailed"), kind: RBAC},
	{codes: codes("InvalidTemplateDeployment"), text: "authorization failed for template resource", kind: RBAC},
	{codes: codes("BadRequest"), text: "of type 'write' is required on the management group", kind: RBAC, action: groupWrite},
	{codes: codes("BadRequest"), text: "access is required on the management group", kind: RBAC, action: groupRead},
	{status: 403, when: (*answer).isBareHead, kind: RBAC},
	{status: 403, codes: codes("InsufficientPermissions"), when: (*answer).isResourceManager, kind: RBAC},
	{codes: codes("PrincipalNotFound", "ServicePrincipalNotFound", "SubjectNotFound"), kind: Directory},
	{codes: codes("RoleDefinitionDoesNotExist", "RoleAssignmentScopeNotAssignableToRoleDefinition", "ManagementGroupNotFound"), kind: Replication},
	{status: 400, codes: codes("PolicyDefinitionNotFound", "PolicySetDefinitionNotFound"), kind: Replication},
	{status: 400, text: "for the hierarchy changes to apply", kind: Replication, bound: 30 * time.Minute},
	{codes: codes("SubscriptionNotFound"), kind: NotFound},

	// Key Vault.
	{codes: codes("ForbiddenByFirewall", "ForbiddenByConnection"), kind: Firewall},
	{codes: codes("ForbiddenByRbac"), when: (*answer).namesDenyAssignment, kind: DenyAssignment},
	{codes: codes("ForbiddenByRbac"), kind: RBAC, provider: vaultProvider},
	{text: "forbiddenbyrbac", kind: RBAC, provider: vaultProvider},
	{status: 403, codes: codes("AccessDenied"), text: "microsoft.keyvault/managedhsm", kind: ServiceRole},
	{status: 403, codes: codes("AccessDenied", "ForbiddenByPolicy"), when: (*answer).isVault, kind: AccessPolicy},
	{status: 401, text: "akv10032", kind: WrongTenant},
	{status: 409, codes: codes("ObjectIsBeingDeleted", "ObjectIsBeingRecovered"), kind: Transition},

	// A resource's own identity.
	{codes: codes("KeyVaultAccessForbidden", "KeyVaultAuthenticationFailure", "CustomPrivateDNSZoneMissingPermissionError"), kind: ResourceIdentity},
	{codes: codes("InvalidParameterValueInContainerTemplate"), text: "using managed identity", kind: ResourceIdentity},

	// Storage, App Configuration, Cosmos DB, Service Bus and AI services.
	{status: 403, codes: codes("AuthorizationPermissionMismatch"), kind: RBAC, provider: "Microsoft.Storage"},
	{status: 403, codes: codes("AuthorizationFailure", "AuthorizationSourceIPMismatch", "ip-address-rejected", "nsp-rejected"), kind: Firewall},
	{status: 403, when: (*answer).isBareAppConfiguration, kind: RBAC, provider: "Microsoft.AppConfiguration", bound: 15 * time.Minute},
	{status: 403, codes: codes("substatus5300"), kind: Unsupported},
	{status: 403, text: "cannot be authorized by aad token in data plane", kind: Unsupported},
	{status: 403, text: "cosmos db account firewall", kind: Firewall},
	{status: 403, codes: codes("substatus5301"), kind: ServiceRole},
	{status: 403, text: "does not have required rbac permissions", kind: ServiceRole},
	{status: 401, text: "ip has been prevented to connect", kind: Firewall},
	{status: 401, text: "claims are required", kind: RBAC, provider: "Microsoft.ServiceBus"},
	{status: 401, text: "claim(s) are required", kind: RBAC, provider: "Microsoft.EventHub"},
	{status: 401, codes: codes("PermissionDenied"), text: "principal", kind: RBAC, provider: "Microsoft.CognitiveServices"},

	// Microsoft Graph.
	{text: "backing application of the service principal being created", kind: Directory},
	{codes: codes("PermissionScopeNotGranted", "Authorization_RequestDenied"), kind: APIPermission},
	{codes: codes("ResourceTypeNotSupported"), text: "onboarding", kind: Unsupported},
	{codes: codes("Request_ResourceNotFound"), kind: Directory},
	{text: "queried reference-property objects are not present", kind: Directory},
	{status: 400, text: "does not reference a valid application object", kind: Directory},
	{status: 400, text: "not a valid reference update", kind: Directory},

	// The token endpoint. A provider that signs in for the caller quotes the same numbers.
	{codes: newApplication, when: (*answer).isSignIn, kind: SignIn},
	{codes: newApplication, kind: Directory},
	{codes: codes("AADSTS50076", "AADSTS50079", "AADSTS50078"), when: (*answer).isSignIn, kind: MFA},
	{codes: codes("AADSTS90002", "AADSTS50020"), when: (*answer).isSignIn, kind: WrongTenant},
	{codes: codes("AADSTS7000222", "AADSTS7002138", "AADSTS700024", "AADSTS500011"), when: (*answer).isSignIn, kind: BadCredential},
}

const (
	groupRead     = "Microsoft.Management/managementGroups/read"
	groupWrite    = "Microsoft.Management/managementGroups/write"
	vaultProvider = "Microsoft.KeyVault"
)

var (
	armDenials     = codes("AuthorizationFailed", "LinkedAuthorizationFailed", "LinkedAccessCheckFailed", "InvalidTemplateDeployment")
	newApplication = codes("AADSTS700016", "AADSTS70001", "AADSTS7000215", "AADSTS7000229", "AADSTS65001",
		"AADSTS70021", "AADSTS700211", "AADSTS700212", "AADSTS700213", "AADSTS70025")
)

// lookUp returns a row without a kind if none matches.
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
