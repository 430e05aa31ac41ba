package pim_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/corpus"
	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/pim"
)

// replay is a transport that answers from recordings.
type replay func(*http.Request) *http.Response

func (r replay) Do(req *http.Request) (*http.Response, error) { return r(req), nil }

func replaying(t *testing.T, ref pim.Ref, answer replay) *fixture {
	f := newFixture(t, ref, sim.Config{})
	f.connect(pim.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: answer}})
	return f
}

func isList(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "Assignments") }

func TestRecordedListAndPolicy(t *testing.T) {
	list := corpus.Recording(t, "pim-arm-policy-assignments-list")[0]
	get := corpus.Recording(t, "pim-arm-policy-get")[0]
	var listed struct {
		Value []struct {
			ID         string
			Properties struct{ Scope, RoleDefinitionID, PolicyID string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(list.Response.Body), &listed))
	require.Len(t, listed.Value, 3)

	for _, row := range listed.Value {
		p := row.Properties
		ref, err := pim.ParseRef(row.ID)
		require.NoError(t, err)
		assert.Equal(t, pim.AzureRole(p.Scope, p.RoleDefinitionID), ref)

		id := p.Scope + authorization + "roleManagementPolicies/" + path.Base(p.PolicyID)
		policy, err := replaying(t, ref, func(req *http.Request) *http.Response {
			if isList(req) {
				return list.Reply(req)
			}
			assert.Equal(t, id, req.URL.Path)
			return get.Reply(req)
		}).get()
		require.NoError(t, err)
		assert.Equal(t, id, policy.ID)
		assert.Equal(t, 8*time.Hour, policy.Activation.MaximumDuration)
		assert.True(t, policy.Activation.RequireJustification)
		assert.False(t, policy.Eligible.RequireExpiration)
		assert.Equal(t, 180*day, policy.Eligible.MaximumDuration)
		assert.Equal(t, pim.Notification{Level: pim.NotifyCritical}, policy.Eligible.Notifications.Approver)
	}
}

// Starting from a policy that lacks the recorded change, we must send the recorded rules.
func TestRecordedPatch(t *testing.T) {
	patch := corpus.Recording(t, "pim-arm-policy-patch")[0]
	type policy struct {
		Name       string
		Properties struct {
			Scope string
			Rules []json.RawMessage
		}
	}
	var recorded, after policy
	require.NoError(t, json.Unmarshal([]byte(patch.Request.Body), &recorded))
	require.NoError(t, json.Unmarshal([]byte(patch.Response.Body), &after))
	before := strings.NewReplacer(`"isExpirationRequired":false`, `"isExpirationRequired":true`, `"Critical"`, `"All"`).Replace(patch.Response.Body)

	var sent []json.RawMessage
	at := after.Properties.Scope
	replaying(t, pim.AzureRole(at, roleGUID), func(req *http.Request) *http.Response {
		switch {
		case isList(req):
			return sim.Reply(req, http.StatusOK, fmt.Sprintf(`{"value":[{"properties":{"scope":%q,"roleDefinitionId":%q,"policyId":%q}}]}`, at, roleID, after.Name))
		case req.Method == http.MethodPatch:
			var body policy
			data, _ := io.ReadAll(req.Body)
			require.NoError(t, json.Unmarshal(data, &body))
			sent = append(sent, body.Properties.Rules...)
		case sent == nil:
			return sim.Reply(req, http.StatusOK, before)
		}
		return patch.Reply(req)
	}).mustUpdate(func(s *pim.Settings) {
		s.Eligible.RequireExpiration = false
		s.Eligible.Notifications.Approver.Level = pim.NotifyCritical
	})

	require.Len(t, sent, 2)
	assert.JSONEq(t, string(recorded.Properties.Rules[0]), string(sent[0]))
	assert.JSONEq(t, withFields(t, string(recorded.Properties.Rules[1]), `{"notificationRecipients":[]}`), string(sent[1]))
}
