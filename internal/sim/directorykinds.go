package sim

import "slices"

// A directoryKind is a type of directory object, with the collection that holds it.
type directoryKind struct {
	name     string   // as in @odata.type; the collection is its plural
	required []string // the string properties that a POST must have
	defaults object   // what a read shows for the properties that were never written
	children []string // what may follow an object's key in a path, in lower case
	// Without $select, a read returns only the defaults if defaultsOnly is set, and never the selectOnly properties.
	defaultsOnly bool
	selectOnly   []string
}

var (
	// anyDirectoryKind is the collection directoryObjects, which holds the objects of every kind.
	anyDirectoryKind = &directoryKind{name: "directoryObject"}

	applicationKind = &directoryKind{
		name:     "application",
		required: []string{"displayName"},
		children: []string{"owners", "addpassword", "removepassword", "federatedidentitycredentials"},
		defaults: object{
			"description": nil, "notes": nil, "isFallbackPublicClient": nil, "optionalClaims": nil, "signInAudience": "AzureADMyOrg",
			"identifierUris": []any{}, "tags": []any{}, "appRoles": []any{}, "keyCredentials": []any{}, "requiredResourceAccess": []any{},
			"api": object{
				"acceptMappedClaims": nil, "requestedAccessTokenVersion": nil,
				"knownClientApplications": []any{}, "oauth2PermissionScopes": []any{}, "preAuthorizedApplications": []any{},
			},
			"web": object{
				"homePageUrl": nil, "logoutUrl": nil, "redirectUris": []any{},
				"implicitGrantSettings": object{"enableAccessTokenIssuance": false, "enableIdTokenIssuance": false},
			},
			"publicClient": object{"redirectUris": []any{}},
			"spa":          object{"redirectUris": []any{}},
		},
	}

	servicePrincipalKind = &directoryKind{
		name:     "servicePrincipal",
		required: []string{"appId"},
		children: []string{"owners", "addpassword", "removepassword", "approleassignments", "approleassignedto"},
		defaults: object{
			"description": nil, "notes": nil, "accountEnabled": true, "appRoleAssignmentRequired": false, "servicePrincipalType": "Application",
			"alternativeNames": []any{}, "replyUrls": []any{}, "tags": []any{}, "appRoles": []any{}, "keyCredentials": []any{},
		},
	}

	userKind = &directoryKind{
		name:     "user",
		required: []string{"displayName", "userPrincipalName"},
		children: []string{"manager"},
		defaults: object{
			"id": nil, "displayName": nil, "userPrincipalName": nil, "givenName": nil, "surname": nil, "jobTitle": nil, "mail": nil,
			"mobilePhone": nil, "officeLocation": nil, "preferredLanguage": nil, "businessPhones": []any{},
		},
		defaultsOnly: true,
	}

	directoryGroupKind = &directoryKind{
		name:     "group",
		required: []string{"displayName"},
		children: []string{"members", "owners"},
		defaults: object{
			"description": nil, "mail": nil, "mailNickname": nil, "isAssignableToRole": nil, "visibility": nil,
			"mailEnabled": false, "securityEnabled": true, "groupTypes": []any{}, "proxyAddresses": []any{},
		},
		selectOnly: []string{"allowExternalSenders", "autoSubscribeNewMembers", "hideFromAddressLists", "hideFromOutlookClients"},
	}
)

// directoryKinds is keyed by collection, in lower case.
var directoryKinds = map[string]*directoryKind{
	"directoryobjects":  anyDirectoryKind,
	"applications":      applicationKind,
	"serviceprincipals": servicePrincipalKind,
	"users":             userKind,
	"groups":            directoryGroupKind,
}

var principalKinds = map[PrincipalType]*directoryKind{
	ServicePrincipal: servicePrincipalKind, User: userKind, SecurityGroup: directoryGroupKind,
}

// signsIn reports whether objects of the kind have an application ID and passwords.
func (k *directoryKind) signsIn() bool { return k == applicationKind || k == servicePrincipalKind }

func (k *directoryKind) returnsByDefault(property string) bool {
	if k.defaultsOnly {
		_, ok := k.defaults[property]
		return ok
	}
	return !slices.Contains(k.selectOnly, property)
}
