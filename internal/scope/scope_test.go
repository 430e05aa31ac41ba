package scope_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/scope"
)

const (
	guid         = "aaaaaaaa-0000-0000-0000-000000000000"
	group        = "/providers/Microsoft.Management/managementGroups/ELZDemo"
	subscription = "/subscriptions/" + guid
	rg           = subscription + "/resourceGroups/providers"
	vault        = rg + "/providers/Microsoft.KeyVault/vaults/kv"
	secret       = vault + "/secrets/providers"
	extension    = secret + "/providers/Microsoft.Authorization/roleAssignments/a"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]scope.Scope{
		group: group, "/tenants/" + guid + group: group, " " + rg[1:] + "/\n": rg, extension: extension,
		strings.ToUpper(vault): scope.Scope(strings.ToUpper(vault)),
	} {
		got, err := scope.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for text, want := range map[string]string{
		"": "empty", "/": "empty", "ELZDemo": "no name follows", "/subscriptions/mine": "GUID", "/things/a": "not expected",
		subscription + "//resourceGroups/rg": "cannot be a segment", subscription + "/resourceGroups/..": "cannot be a segment",
		rg + "/providers/A.B": "no resource follows", rg + "/providers/A.B/c/d%2Fe": "cannot be a segment",
		group + "\u212a": "management group's name", "/providers/A.B/c/d": "must start with", strings.Repeat("/a", 2000): "longer than",
	} {
		_, err := scope.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestNearest(t *testing.T) {
	for text, want := range map[string]scope.Scope{
		vault + "/listKeys": vault, rg + "/providers/A.B/list": rg, vault + "/a/b?c": vault,
		"/providers/Microsoft.Management": scope.Root, "/": scope.Root, "/secrets/s": "", "Ab1=": "", "": "",
	} {
		assert.Equal(t, want, scope.Nearest(text), text)
	}
}

func TestHierarchy(t *testing.T) {
	chain := []scope.Scope{extension, secret, vault, rg, subscription, scope.Root, ""}
	for i, s := range chain[:len(chain)-1] {
		assert.Equal(t, chain[i+1], s.Parent())
		assert.True(t, scope.Scope(strings.ToUpper(string(s))).Contains(extension))
	}
	assert.Equal(t, []scope.Scope{rg, vault, subscription}, []scope.Scope{chain[0].Container(), chain[0].Resource(), chain[0].Subscription()})
	assert.Equal(t, scope.Scope(group), scope.Scope(group+subscription).Container())
	assert.False(t, scope.Scope(vault).Contains(vault+"2"))
	assert.False(t, scope.Scope(group).Contains(subscription))
}

func TestGUID(t *testing.T) {
	for text, want := range map[string]string{
		" {" + strings.ToUpper(guid) + "} ": guid, strings.ReplaceAll(guid, "-", ""): guid, "'" + guid + "'": "", "urn:uuid:" + guid: "", "": "",
	} {
		got, ok := scope.GUID(text)
		assert.Equal(t, want, got)
		assert.Equal(t, want != "", ok)
	}
}

func TestMistake(t *testing.T) {
	const groups, subscription = "/providers/Microsoft.Management/managementGroups/", "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000"
	for path, want := range map[string]string{
		groups + groups + "corp":                                                "prefix twice",
		groups + "PROVIDERS/Microsoft.Management/managementgroups/a":            "prefix twice",
		"/subscriptions/" + subscription:                                        "prefix twice",
		subscription + "/resourceGroups/" + subscription + "/resourceGroups/rg": "prefix twice",
		groups + "Landing Zones":                                                "display name",
		groups + "providers/providers/Microsoft.Management/settings/a":          "",
		subscription + "/resourceGroups/subscriptions/providers/A.B/c/d":        "",
		groups: "",
	} {
		assert.Contains(t, scope.Mistake(path), want, path)
		assert.Equal(t, want == "", scope.Mistake(path) == "", path)
	}
}

func TestShapeLeavesOutNames(t *testing.T) {
	const in = "/subscriptions/s/resourceGroups/"
	assert.Equal(t, scope.Shape(in+"a/providers/A.B/c/d"), scope.Shape(in+"b/providers/A.B/c/e"))
	assert.NotEqual(t, scope.Shape(in+"a/providers/A.B/c/d"), scope.Shape(in+"a/providers/A.C/c/d"))
	assert.NotEqual(t, scope.Shape(in+"a/providers/A.B/c/d/start"), scope.Shape(in+"a/providers/A.B/c/d/stop"))
	assert.Equal(t, "secrets", scope.Shape("/secrets/name/version"))
}
