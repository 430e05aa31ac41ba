package pim_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/azsettle/azsettle/pim"
)

func TestDiffNamesTheFields(t *testing.T) {
	stored := pim.Settings{Eligible: pim.Assignment{MaximumDuration: 365 * day}}
	stored.Active.Notifications.Admin = pim.Notification{Level: pim.NotifyAll, Recipients: []string{"a@example.com", "b@example.com"}}
	stored.Activation.Approval.Approvers = []pim.Approver{{pim.ApproverUser, groupID}, {pim.ApproverGroup, roleGUID}}

	same := stored
	same.Eligible.MaximumDuration = 0
	same.Active.Notifications.Admin = pim.Notification{Level: "all", Recipients: []string{" B@example.com", "a@example.com", "A@example.com"}}
	same.Activation.Approval.Approvers = []pim.Approver{{"group", roleGUID}, {pim.ApproverUser, "{" + groupID + "}"}}
	assert.Empty(t, stored.Diff(same))
	assert.Equal(t, []string{"Eligible.MaximumDuration"}, same.Diff(stored), "a stored zero is a value like any other")

	drifted := stored
	drifted.Activation.RequireMFA = true
	drifted.Activation.Approval.Approvers = nil
	drifted.Eligible.MaximumDuration = time.Hour
	drifted.Active.Notifications.Admin.Recipients = []string{"a@example.com"}
	assert.ElementsMatch(t, []string{
		"Activation.RequireMFA", "Activation.Approval.Approvers", "Eligible.MaximumDuration", "Active.Notifications.Admin.Recipients",
	}, stored.Diff(drifted))
}

// differingFields lists the leaves in which two values differ.
func differingFields(path string, a, b reflect.Value) (fields []string) {
	if a.Kind() != reflect.Struct {
		if fmt.Sprint(a) != fmt.Sprint(b) {
			return []string{strings.TrimPrefix(path, ".")}
		}
		return nil
	}
	for i := range a.NumField() {
		fields = append(fields, differingFields(path+"."+a.Type().Field(i).Name, a.Field(i), b.Field(i))...)
	}
	return fields
}

func TestDiffKnowsEveryField(t *testing.T) {
	seedRapid(t)
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawSettings(t), drawSettings(t)
		require.ElementsMatch(t, differingFields("", reflect.ValueOf(sorted(a)), reflect.ValueOf(sorted(b))), a.Diff(b))
	})
}
