package mgid_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/mgid"
)

const prefix = "/providers/Microsoft.Management/managementGroups/"

var spellings = []string{
	"ELZDemo",
	"ELZDemo/",
	" \tELZDemo\r\n",
	prefix + "ELZDemo",
	"  " + prefix + "ELZDemo/\n",
	prefix[1:] + "ELZDemo",
	strings.ToLower(prefix) + "ELZDemo",
	strings.ToUpper(prefix) + "ELZDemo",
	"/tenants/11111111-2222-3333-4444-555555555555" + prefix + "ELZDemo",
	"Tenants/11111111-2222-3333-4444-555555555555" + prefix + "ELZDemo/",
}

func TestParseTakesEveryForm(t *testing.T) {
	for _, s := range spellings {
		id, err := mgid.Parse(s)
		require.NoError(t, err)
		assert.Equal(t, "ELZDemo", id.Name())
		assert.Equal(t, prefix+"ELZDemo", id.String())
		assert.Equal(t, mgid.Key("elzdemo"), id.Key())
		assert.True(t, id.Equal(mgid.MustParse("elzDEMO")))
	}
}

func TestParseNeverSwapsCharacters(t *testing.T) {
	names := []string{"a-b", "a_b", "a.b", "a(b)", "_a.", "providers", "tenants", strings.Repeat("x", 90)}
	for i, name := range names {
		id := mgid.MustParse(name)
		assert.Equal(t, name, id.Name())
		assert.Equal(t, name, mgid.MustParse(prefix+name).Name())
		for _, other := range names[:i] {
			assert.False(t, id.Equal(mgid.MustParse(other)), "%s and %s", name, other)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for _, tc := range []struct{ in, cause string }{
		{"", "empty"},
		{" \n", "empty"},
		{"/", "empty"},
		{prefix, "empty"},
		{prefix + "/a", "empty"},
		{"Landing Zones", "display name"},
		{prefix + "Landing\u00a0Zones", "display name"},
		{prefix + prefix + "a", "doubled"},
		{prefix + strings.ToLower(prefix[1:]) + "a", "doubled"},
		{prefix + "a/providers/Microsoft.Authorization/roleAssignments/b", "child resource"},
		{prefix + "a/subscriptions/b", "child resource"},
		{strings.Repeat("x", 91), "limit is 90"},
		{"\u212aelvin", "U+212A"},
		{"a\u2013b", "U+2013"},
		{"a%2Fb", "'%'"},
		{"a?b", "'?'"},
		{"a\xffb", "not allowed"},
		{".", "relative path"},
		{prefix + "..", "relative path"},
		{"/subscriptions/a", "want a name or"},
		{"/providers/Microsoft.Management", "want a name or"},
		{"/provider\u017f/Microsoft.Management/managementGroups/a", "want a name or"},
		{"/tenants/" + prefix + "a", "want a name or"},
	} {
		id, err := mgid.Parse(tc.in)
		assert.ErrorContains(t, err, tc.cause, "%q", tc.in)
		assert.True(t, id.IsZero())
	}
	assert.Panics(t, func() { mgid.MustParse("") })

	_, err := mgid.Parse(strings.Repeat("x", 1<<20))
	assert.Less(t, len(err.Error()), 400, "the error does not repeat a huge input")
}

func TestFromScope(t *testing.T) {
	for scope, want := range map[string]string{
		prefix + "Corp":                          "Corp",
		" " + strings.ToLower(prefix) + "Corp/ ": "Corp",
		prefix + "Corp/providers/Microsoft.Authorization/roleAssignments/a": "Corp",
		"Corp":                       "",
		"/":                          "",
		"/subscriptions/a":           "",
		prefix:                       "",
		prefix + "a b":               "",
		prefix + "Corp/../Else":      "",
		prefix + prefix[1:] + "Corp": "",
		"/providers/Microsoft.Management/operationResults/create/managementGroups/Corp": "",
	} {
		id, ok := mgid.FromScope(scope)
		assert.Equal(t, want != "", ok, scope)
		assert.Equal(t, want, id.Name(), scope)
	}
}

// Programs keep this text in their state, and a change would recreate groups.
func TestStoredTextIsWhatWasParsed(t *testing.T) {
	for _, s := range spellings {
		stored, err := json.Marshal(s)
		require.NoError(t, err)
		var id mgid.ID
		require.NoError(t, json.Unmarshal(stored, &id))
		again, err := json.Marshal(id)
		require.NoError(t, err)
		assert.Equal(t, string(stored), string(again))
	}

	id, _ := mgid.FromScope(prefix + "Corp/subscriptions/a")
	stored, err := json.Marshal(mgid.Group{ID: id})
	require.NoError(t, err)
	assert.Equal(t, `{"ID":"/providers/Microsoft.Management/managementGroups/Corp","Parent":""}`, string(stored))
}

func TestZeroID(t *testing.T) {
	var zero mgid.ID
	assert.True(t, zero.Equal(mgid.ID{}))
	assert.False(t, zero.Equal(mgid.MustParse("a")))
	assert.Empty(t, zero.String())
	assert.Empty(t, zero.Key())

	g := mgid.Group{ID: mgid.MustParse("a")}
	require.NoError(t, json.Unmarshal([]byte(`{"ID":"","Parent":null}`), &g))
	assert.Zero(t, g)
}

func TestBadTextLeavesTheIDAlone(t *testing.T) {
	id := mgid.MustParse("a")
	require.ErrorContains(t, id.UnmarshalText([]byte("b c")), "display name")
	assert.Equal(t, "a", id.Name())
}

func TestIDsAreNotComparable(t *testing.T) {
	assert.False(t, reflect.TypeFor[mgid.ID]().Comparable())
}

func FuzzParse(f *testing.F) {
	for _, s := range append([]string{"", "..", "\u212a", prefix + "providers", prefix + prefix + "a", prefix + "a/b/c"}, spellings...) {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		id, err := mgid.Parse(s)
		if err != nil {
			require.True(t, id.IsZero())
			return
		}
		text, err := id.MarshalText()
		require.NoError(t, err)
		require.Equal(t, s, string(text))
		require.Equal(t, id.Name(), mgid.MustParse(id.String()).Name())
		require.Equal(t, id.Key(), mgid.MustParse(strings.ToUpper(s)).Key())

		within, ok := mgid.FromScope(id.String() + "/providers/Microsoft.Authorization/roleAssignments/a")
		require.True(t, ok)
		require.Equal(t, id.Name(), within.Name())

		for _, form := range []string{id.String(), strings.TrimSpace(s)} {
			if !strings.HasPrefix(strings.ToLower(form), "/providers/") {
				continue // azcore takes no other form
			}
			theirs, err := arm.ParseResourceID(form)
			require.NoError(t, err)
			require.Equal(t, theirs.Name, id.Name())
			require.Equal(t, "microsoft.management/managementgroups", strings.ToLower(theirs.ResourceType.String()))
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, tc := range []struct{ name, in string }{{"name", "ELZDemo"}, {"resource ID", prefix + "ELZDemo"}} {
		b.Run(tc.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				mgid.MustParse(tc.in)
			}
		})
	}
}
