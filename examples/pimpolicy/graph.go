package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

const (
	graphURL  = "https://graph.microsoft.com"
	groupName = "azsettle-pimpolicy"
)

// graph makes the demonstration's own calls, without the parts of the Graph SDK that take minutes to build.
type graph struct{ pipeline runtime.Pipeline }

func newGraph(cred azcore.TokenCredential, options azcore.ClientOptions) graph {
	bearer := runtime.NewBearerTokenPolicy(cred, []string{graphURL + "/.default"}, nil)
	return graph{runtime.NewPipeline("pimpolicy", "v0.1.0", runtime.PipelineOptions{PerRetry: []policy.Policy{bearer}}, &options)}
}

func (g graph) createGroup(ctx context.Context) (string, error) {
	group, err := g.call(ctx, http.MethodPost, "/groups",
		fmt.Sprintf(`{"displayName":%q,"mailNickname":%[1]q,"mailEnabled":false,"securityEnabled":true}`, groupName))
	return group.ID, err
}

func (g graph) deleteGroup(ctx context.Context, id string) error {
	_, err := g.call(ctx, http.MethodDelete, "/groups/"+url.PathEscape(id), "")
	return err
}

func (g graph) readPolicy(ctx context.Context, id string) error {
	_, err := g.call(ctx, http.MethodGet, "/policies/roleManagementPolicies/"+url.PathEscape(id), "")
	return err
}

func (g graph) makeEligible(ctx context.Context, group, role, user string) error {
	request, err := g.call(ctx, http.MethodPost, "/identityGovernance/privilegedAccess/group/eligibilityScheduleRequests",
		fmt.Sprintf(`{"action":"adminAssign","groupId":%q,"accessId":%q,"principalId":%q,
			"scheduleInfo":{"expiration":{"type":"afterDuration","duration":"P1D"}}}`, group, role, user))
	if request.Status == "Failed" {
		return fmt.Errorf("the request to make %s eligible as %s was accepted and then failed", user, role)
	}
	return err
}

// answer is what the demonstration needs of any response.
type answer struct{ ID, Status string }

func (g graph) call(ctx context.Context, method, path, body string) (a answer, err error) {
	req, err := runtime.NewRequest(ctx, method, graphURL+"/v1.0"+path)
	if err != nil {
		return a, err
	}
	if body != "" {
		if err := runtime.MarshalAsJSON(req, json.RawMessage(body)); err != nil {
			return a, err
		}
	}
	resp, err := g.pipeline.Do(req)
	if err != nil {
		return a, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return a, runtime.NewResponseError(resp)
	}
	err = runtime.UnmarshalAsJSON(resp, &a)
	return a, err
}
