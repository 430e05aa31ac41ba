package token_test

import (
	"encoding/base64"
	"encoding/json"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/token"
)

func jwt(payload []byte) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(payload) + ".c2ln"
}

// A claim ends up in a filter or a key, so it is a GUID or nothing.
func FuzzClaims(f *testing.F) {
	for _, seed := range []string{
		`{"tid":"AAAAAAAA-0000-0000-0000-000000000000","oid":"aaaaaaaa000000000000000000000001","azp":"x","exp":1700000000}`,
		`{"oid":"') or 1 eq 1"}`, `{"exp":9223372036854775807}`, `{"exp":1.5}`, `[]`, "a.b.c", "a..", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range []token.Claims{token.Parse(text), token.Parse(jwt([]byte(text)))} {
			for _, id := range []string{c.Tenant, c.Object, c.App} {
				if id != "" {
					require.Equal(t, uuid.MustParse(id).String(), id)
				}
			}
			require.True(t, c.Expires.IsZero() || c.Expires.After(time.Unix(0, 0)), "%v", c.Expires)
		}
	})
}

func FuzzClaimsRoundTrip(f *testing.F) {
	f.Add([]byte("tenant"), []byte("object"), uint32(1700000000), "name")
	f.Fuzz(func(t *testing.T, tenant, object []byte, expires uint32, name string) {
		want := token.Claims{Expires: time.Unix(int64(expires)+1, 0), App: uuid.Max.String()}
		want.Tenant, want.Object = uuid.NewMD5(uuid.Nil, tenant).String(), uuid.NewMD5(uuid.Nil, object).String()
		payload, err := json.Marshal(map[string]any{"tid": want.Tenant, "oid": want.Object, "appid": want.App, "exp": want.Expires.Unix(), "name": name})
		require.NoError(t, err)
		require.Equal(t, want, token.Parse(jwt(payload)))
	})
}
