package rbac_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/azsettle/azsettle/internal/rbac"
)

func TestIndexKeepsEveryGrantThatMatters(t *testing.T) {
	patterns := []string{"*", "*/read", "A.B/*", "a.b/vaults/*/read", "A.B/vault*", " A.B/vaults/read ", "A.*/write", "A.B/vaults/keys/*", "C.D/x/read"}
	actions := []string{"A.B/vaults/read", "a.b/VAULTS/keys/read", "A.B/vaults/write", "A.C/things/write", "C.D/x/delete"}
	for _, pattern := range patterns {
		for _, block := range []rbac.Permission{{Actions: []string{pattern}}, {DataActions: []string{pattern}}} {
			e := rbac.Evidence{Grants: []rbac.Grant{{Role: &rbac.Role{Permissions: []rbac.Permission{block}}}}}
			for _, name := range actions {
				action := rbac.Action{Name: name, Data: block.DataActions != nil}
				assert.Equal(t, e.Find(action), e.Index().For(action).Find(action), "%q for %q", pattern, name)
			}
			if pattern[0] != '*' && pattern != "A.*/write" {
				assert.Empty(t, e.Index().For(rbac.Action{Name: "Other.Provider/things/read"}).Grants, pattern)
			}
		}
	}
}
