package scope_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/scope"
)

func FuzzScope(f *testing.F) {
	for _, seed := range []string{
		group, subscription, rg, vault, secret, extension, "/", "/tenants/" + guid + group, " " + rg[1:] + "/\n",
		vault + "/listKeys", group + subscription, strings.ToUpper(vault), rg + "/providers/A.B/c/d e", "//" + rg,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if near := scope.Nearest(text); near != "" {
			holdsTogether(t, near)
		}
		parsed, err := scope.Parse(text)
		if err != nil {
			return
		}
		holdsTogether(t, parsed)
		again, err := scope.Parse(string(parsed))
		require.NoError(t, err)
		require.Equal(t, parsed, again)

		theirs, err := arm.ParseResourceID(string(parsed))
		require.NoError(t, err)
		require.Equal(t, theirs.Name, parsed.Name())
		// azcore takes these keywords at any depth for the scope's own, and finds them in look-alikes.
		if lower := strings.ToLower(string(parsed)); parsed.Container() == parsed ||
			!strings.Contains(lower[len(parsed.Container().Key()):], "ourcegroup") && !strings.Contains(lower[len(parsed.Container().Key()):], "cription") {
			require.Equal(t, theirs.SubscriptionID, parsed.Subscription().Name())
			if theirs.ResourceGroupName != "" {
				require.Equal(t, theirs.ResourceGroupName, parsed.Container().Name())
			}
		}
	})
}

// holdsTogether checks what the library relies on in any scope, wherever it came from.
func holdsTogether(t *testing.T, s scope.Scope) {
	require.Equal(t, s, scope.Nearest(string(s)))
	require.True(t, s.Container().Contains(s.Resource()) && s.Resource().Contains(s))

	u, err := url.Parse("https://host" + s.Path() + "/x")
	require.NoError(t, err)
	require.Equal(t, []string{"host", strings.TrimSuffix(string(s), "/") + "/x", "", ""}, []string{u.Host, u.Path, u.RawQuery, u.Fragment})
	require.Equal(t, u.Path, u.ResolveReference(u).Path, "a segment climbs out of the scope")

	for at := s; at != scope.Root; at = at.Parent() {
		require.True(t, at.Parent().Contains(at) && len(at.Parent()) < len(at), "%q is not above %q", at.Parent(), at)
	}
}

func FuzzGUID(f *testing.F) {
	for _, seed := range []string{guid, "{" + strings.ToUpper(guid) + "}", strings.ReplaceAll(guid, "-", ""), "'" + guid + "'"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, ok := scope.GUID(text)
		if !ok {
			require.Empty(t, id)
			return
		}
		require.Regexp(t, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, id)
		digits := strings.NewReplacer("-", "", "{", "", "}", "")
		require.Equal(t, digits.Replace(strings.ToLower(strings.TrimSpace(text))), digits.Replace(id))
	})
}
