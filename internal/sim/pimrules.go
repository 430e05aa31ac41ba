package sim

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// defaultPIMRules gives an unmodified policy's 17 rules, by whether it is Resource Manager's. They are shared.
var defaultPIMRules = map[bool]func() pimRules{
	false: sync.OnceValue(func() pimRules { return newPIMRules(false) }),
	true:  sync.OnceValue(func() pimRules { return newPIMRules(true) }),
}

// ruleType returns the name and value of the field that tells a rule's kind.
func ruleType(id string, arm bool) (name, value string) {
	kind, _, _ := strings.Cut(id, "_")
	if arm {
		return "ruleType", "RoleManagementPolicy" + kind + "Rule"
	}
	return "@odata.type", "#microsoft.graph.unifiedRoleManagementPolicy" + kind + "Rule"
}

func newPIMRules(arm bool) pimRules {
	rules := pimRules{}
	// withEmpty adds empty lists, which Resource Manager leaves out.
	withEmpty := func(o object, names ...string) object {
		for _, name := range names {
			if !arm {
				o[name] = []string{}
			}
		}
		return o
	}
	add := func(kind, target string, rule object) {
		id := kind + "_" + target
		caller, level, _ := strings.Cut(target, "_")
		name, value := ruleType(id, arm)
		rule["id"], rule[name] = id, value
		rule["target"] = withEmpty(object{"caller": caller, "level": level, "operations": []string{"All"}}, "inheritableSettings", "enforcedSettings")
		rules[id] = okReply(rule).body
	}

	for _, t := range []struct {
		target, duration string
		enabled          []string
	}{
		{"Admin_Eligibility", "P365D", []string{}},
		{"Admin_Assignment", "P180D", []string{"Justification"}},
		{"EndUser_Assignment", "PT8H", []string{"Justification"}},
	} {
		add("Expiration", t.target, object{"isExpirationRequired": true, "maximumDuration": t.duration})
		add("Enablement", t.target, object{"enabledRules": t.enabled})
		for _, recipient := range []string{"Admin", "Requestor", "Approver"} {
			add("Notification_"+recipient, t.target, withEmpty(object{
				"notificationType": "Email", "recipientType": recipient, "notificationLevel": "All", "isDefaultRecipientsEnabled": true,
			}, "notificationRecipients"))
		}
	}
	add("AuthenticationContext", "EndUser_Assignment", object{"isEnabled": false})
	add("Approval", "EndUser_Assignment", object{"setting": object{
		"isApprovalRequired": false, "isApprovalRequiredForExtension": false, "isRequestorJustificationRequired": true,
		"approvalMode": "SingleStage",
		"approvalStages": []object{withEmpty(object{
			"approvalStageTimeOutInDays": 1, "isApproverJustificationRequired": true, "escalationTimeInMinutes": 0, "isEscalationEnabled": false,
		}, "primaryApprovers", "escalationApprovers")},
	}})
	return rules
}

// pimRule has the fields of every kind of rule. A pointer or slice is nil if the field was left out.
type pimRule struct {
	ID        string
	RuleType  string
	ODataType string `json:"@odata.type"`
	Target    struct{ Caller, Level string }

	IsExpirationRequired *bool
	MaximumDuration      string
	EnabledRules         []string
	IsEnabled            *bool
	ClaimValue           string

	IsDefaultRecipientsEnabled *bool

	Setting struct {
		IsApprovalRequired *bool
		ApprovalStages     []struct {
			PrimaryApprovers []struct {
				UserType  string
				ODataType string `json:"@odata.type"`
			}
		}
	}
}

// An OData duration has no weeks, months or years.
var odataDuration = regexp.MustCompile(`^P(\d+D|(\d+D)?T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)$`)

// check refuses a rule that is not whole, or that conflicts with the others.
func (p *pimPolicy) check(sent json.RawMessage, rules pimRules) (id string, fault *pimFault) {
	var r, stored pimRule
	if json.Unmarshal(sent, &r) != nil || json.Unmarshal(rules[r.ID], &stored) != nil {
		return "", pimInvalid
	}
	if _, want := ruleType(r.ID, p.isARM()); r.RuleType+r.ODataType != want || r.Target != stored.Target || !r.whole(stored, p) {
		return "", pimInvalid
	}
	if r.ID == "Enablement_EndUser_Assignment" && slices.Contains(r.EnabledRules, "MultiFactorAuthentication") {
		var context struct{ IsEnabled bool }
		if json.Unmarshal(rules["AuthenticationContext_EndUser_Assignment"], &context) == nil && context.IsEnabled {
			return "", pimConflict
		}
	}
	return r.ID, nil
}

func (r pimRule) whole(stored pimRule, p *pimPolicy) bool {
	switch kind, _, _ := strings.Cut(r.ID, "_"); kind {
	case "Expiration":
		return r.IsExpirationRequired != nil && (r.MaximumDuration != "" || !*r.IsExpirationRequired) &&
			(r.MaximumDuration == stored.MaximumDuration || odataDuration.MatchString(r.MaximumDuration))
	case "Enablement":
		return r.EnabledRules != nil
	case "AuthenticationContext":
		return r.IsEnabled != nil && (!*r.IsEnabled || r.ClaimValue != "")
	case "Notification":
		return r.IsDefaultRecipientsEnabled != nil
	case "Approval":
		approvers := 0
		for _, stage := range r.Setting.ApprovalStages {
			for _, approver := range stage.PrimaryApprovers {
				if p.isARM() && approver.UserType == "" || !p.isARM() && approver.ODataType == "" {
					return false
				}
				approvers++
			}
		}
		hasDefaultApprovers := p.scope == "/"
		return r.Setting.IsApprovalRequired != nil && (approvers > 0 || hasDefaultApprovers || !*r.Setting.IsApprovalRequired)
	}
	return true
}
