package pim_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/pim"
)

const (
	groupID       = "9a0b0000-0000-4000-8000-00000000000a"
	policyGUID    = "9011c400-0000-4000-8000-00000000000b"
	roleGUID      = "401e0000-0000-4000-8000-00000000000c"
	subscription  = "/subscriptions/5ab00000-0000-4000-8000-00000000000d"
	resourceGroup = subscription + "/resourceGroups/My_RG"
	mg            = "/providers/Microsoft.Management/managementGroups/ELZDemo"
	authorization = "/providers/Microsoft.Authorization/"
	roleID        = subscription + authorization + "roleDefinitions/" + roleGUID
)

// Programs keep this text in their state, so it must never change.
func TestRefStoredText(t *testing.T) {
	for text, ref := range map[string]pim.Ref{
		"group:9a0b0000-0000-4000-8000-00000000000a:member":                                                                       pim.GroupMember(groupID),
		"group:9a0b0000-0000-4000-8000-00000000000a:owner":                                                                        pim.GroupOwner(groupID),
		"directoryRole:401e0000-0000-4000-8000-00000000000c":                                                                      pim.DirectoryRole(roleGUID),
		"azureRole:401e0000-0000-4000-8000-00000000000c:/subscriptions/5ab00000-0000-4000-8000-00000000000d/resourceGroups/My_RG": pim.AzureRole(resourceGroup, roleID),
		"azureRole:401e0000-0000-4000-8000-00000000000c:/providers/Microsoft.Management/managementGroups/ELZDemo":                 pim.AzureRole(mg, roleGUID),
		"": {},
	} {
		assert.Equal(t, text, ref.String())
		stored, err := json.Marshal(ref)
		require.NoError(t, err)
		assert.Equal(t, `"`+text+`"`, string(stored))

		loaded := pim.GroupOwner(policyGUID)
		require.NoError(t, json.Unmarshal(stored, &loaded))
		assert.Equal(t, ref, loaded)
	}
}

func TestRefParts(t *testing.T) {
	for ref, want := range map[pim.Ref][3]string{
		pim.GroupOwner(groupID):     {"group", groupID, "owner"},
		pim.DirectoryRole(roleGUID): {"directoryRole", "/", roleGUID},
		pim.AzureRole(mg, roleID):   {"azureRole", mg, roleGUID},
	} {
		assert.Equal(t, want, [3]string{string(ref.Kind()), ref.Scope(), ref.Role()})
	}
}

func TestRefsFromPastedValues(t *testing.T) {
	assert.Equal(t, pim.GroupMember(groupID), pim.GroupMember(" {"+strings.ToUpper(groupID)+"}/\n"))
	assert.Equal(t, "group:"+groupID+":member", pim.GroupMember("/groups/"+groupID).String())
	assert.Equal(t, pim.GroupOwner(groupID), pim.GroupOwner(" /Groups/"+strings.ToUpper(groupID)+"/ "))
	assert.Equal(t, pim.DirectoryRole(roleGUID), pim.DirectoryRole(strings.ReplaceAll(roleGUID, "-", "")))
	assert.Equal(t, pim.AzureRole(resourceGroup, roleGUID),
		pim.AzureRole(" "+strings.ToUpper(subscription[1:])+"/resourcegroups/My_RG/ ", strings.ToUpper(roleID)+"/"))
	assert.True(t, pim.AzureRole(mg, roleGUID).Equal(pim.AzureRole(strings.ToLower(mg), roleGUID)))
	assert.False(t, pim.GroupMember(groupID).Equal(pim.GroupOwner(groupID)))
}

var storedIDs = map[string]pim.Ref{
	"Group_" + groupID + "_" + policyGUID + "_member":                                     pim.GroupMember(groupID),
	"Group_" + groupID + "_" + policyGUID + "_owner":                                      pim.GroupOwner(groupID),
	"DirectoryRole_" + groupID + "_" + policyGUID + "_" + roleGUID:                        pim.DirectoryRole(roleGUID),
	"Directory_" + groupID + "_" + policyGUID + "_" + roleGUID:                            pim.DirectoryRole(roleGUID),
	"group:" + groupID + ":owner":                                                         pim.GroupOwner(groupID),
	"azureRole:" + roleGUID + ":" + mg:                                                    pim.AzureRole(mg, roleGUID),
	roleID + "|" + resourceGroup:                                                          pim.AzureRole(resourceGroup, roleGUID),
	mg + authorization + "roleManagementPolicyAssignments/" + policyGUID + "_" + roleGUID: pim.AzureRole(mg, roleGUID),
	"/providers/Microsoft.Subscription" + resourceGroup + authorization + "roleManagementPolicyAssignment/" + policyGUID + "_" + roleGUID: pim.AzureRole(resourceGroup, roleGUID),
}

func TestParseRefHealsStoredIDs(t *testing.T) {
	for id, want := range storedIDs {
		for _, pasted := range []string{id, " " + id + "/\n", strings.ToUpper(id), strings.ToLower(id)} {
			ref, err := pim.ParseRef(pasted)
			require.NoError(t, err)
			assert.True(t, want.Equal(ref), "%q gave %s", pasted, ref)
		}
	}
}

func TestParsePolicyID(t *testing.T) {
	groupPolicy := "Group_" + groupID + "_" + policyGUID
	azurePolicy := "/providers/Microsoft.Subscription" + subscription + authorization + "roleManagementPolicies/" + policyGUID
	for _, tc := range []struct {
		id, role string
		want     pim.Ref
		cause    string
	}{
		{id: groupPolicy, role: "member", want: pim.GroupMember(groupID)},
		{id: "/policies/roleManagementPolicies/" + groupPolicy, role: "member", want: pim.GroupMember(groupID)},
		{id: " " + strings.ToUpper(groupPolicy) + " ", role: " Owner/", want: pim.GroupOwner(groupID)},
		{id: "DirectoryRole_" + groupID + "_" + policyGUID, role: roleGUID, want: pim.DirectoryRole(roleGUID)},
		{id: azurePolicy, role: roleID, want: pim.AzureRole(subscription, roleGUID)},
		{id: groupPolicy, cause: "names no role"},
		{id: groupPolicy, role: roleGUID, cause: `"member" or "owner"`},
		{id: azurePolicy, role: "owner", cause: "neither a GUID"},
		{id: groupPolicy + "_member", role: "owner", cause: "not a policy ID"},
		{id: policyGUID, role: "owner", cause: "not a policy ID"},
	} {
		ref, err := pim.ParsePolicyID(tc.id, tc.role)
		assert.Equal(t, tc.want, ref)
		if tc.cause == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, tc.cause)
		}
	}
}

func TestParseRefNamesTheCause(t *testing.T) {
	for in, cause := range map[string]string{
		" ":                                   "want a Ref's text",
		groupID:                               "want a Ref's text",
		"Group_" + groupID + "_x_member":      "want a Ref's text",
		"Group_" + groupID + "_" + policyGUID: "use ParsePolicyID",
		mg + authorization + "roleManagementPolicies/" + policyGUID: "use ParsePolicyID",
		"Group_Admins_" + policyGUID + "_member":                    "not a GUID",
		"group:" + groupID:                                          `"member" or "owner"`,
		"group:" + groupID + ":member:x":                            `"member" or "owner"`,
		"azureRole:" + roleGUID:                                     "empty",
		subscription + "|" + mg:                                     "neither a GUID",
	} {
		var ref pim.Ref
		assert.ErrorContains(t, ref.UnmarshalText([]byte(in)), cause, in)
		assert.Zero(t, ref)
	}
}

func FuzzRef(f *testing.F) {
	for id := range storedIDs {
		f.Add(id, "member")
	}
	f.Add("Group_"+groupID+"_"+policyGUID, "owner")
	f.Add(mg+authorization+"roleManagementPolicies/"+policyGUID, roleID)
	f.Add(resourceGroup+"/providers/A.B/c/d|e:f", roleGUID)
	f.Fuzz(func(t *testing.T, s, role string) {
		parsed, _ := pim.ParseRef(s)
		healed, _ := pim.ParsePolicyID(s, role)
		for _, ref := range []pim.Ref{parsed, healed, pim.GroupMember(s), pim.AzureRole(s, role)} {
			if ref.Validate() != nil {
				require.Empty(t, ref.Scope()+ref.Role())
				continue
			}
			again, err := pim.ParseRef(ref.String())
			require.NoError(t, err)
			require.Equal(t, ref, again)
			require.Regexp(t, `^(member|owner|[0-9a-f-]{36})$`, ref.Role())
			if ref.Kind() == pim.KindAzureRole {
				_, err := arm.ParseResourceID(ref.Scope())
				require.NoError(t, err)
			} else {
				require.Regexp(t, `^(/|[0-9a-f-]{36})$`, ref.Scope())
			}
		}
	})
}
