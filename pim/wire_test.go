package pim_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/tracing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/pim"
	"github.com/azsettle/azsettle/waitfor"
)

func TestEveryRequestShapeOverTLS(t *testing.T) {
	const oddGroup = "Räume (alt)"
	for _, ref := range append([]pim.Ref{
		pim.AzureRole(sim.RootScope, sim.Reader),
		pim.AzureRole(sim.SubscriptionScope+"/resourceGroups/"+oddGroup, sim.Reader),
	}, everyKind...) {
		for _, quirks := range []sim.PIM{{}, {IgnoreFilter: true, BareLists: true, NoContent: true, EveryWriteChangesID: true}} {
			f := newFixture(t, ref, sim.Config{PageSize: 1, PIM: quirks})
			f.AddResourceGroup(sim.SubscriptionID, oddGroup)
			options, stop := f.ServeTLS()
			t.Cleanup(stop)
			f.connect(pim.ClientOptions{ClientOptions: options})

			requireThreeRules(t, f.mustUpdate(threeRules).Settings)
			requireThreeRules(t, f.settings())
			assert.Equal(t, threeRuleIDs, f.truth().Writes)
		}
	}
}

func TestListRequests(t *testing.T) {
	for ref, want := range map[pim.Ref]string{
		member: "https://graph.microsoft.com/v1.0/policies/roleManagementPolicyAssignments?$expand=policy($expand=rules)" +
			"&$filter=scopeId eq '" + groupID + "' and scopeType eq 'Group' and roleDefinitionId eq 'member'",
		directoryRole: "https://graph.microsoft.com/v1.0/policies/roleManagementPolicyAssignments?$expand=policy($expand=rules)" +
			"&$filter=scopeId eq '/' and scopeType eq 'DirectoryRole' and roleDefinitionId eq '" + sim.GlobalReader + "'",
		azureRole: "https://management.azure.com" + sim.ResourceGroupScope + authorization + "roleManagementPolicyAssignments?api-version=2020-10-01" +
			"&$filter=roleDefinitionId eq '" + sim.SubscriptionScope + authorization + "roleDefinitions/" + sim.Reader + "'",
	} {
		f := newFixture(t, ref, sim.Config{})
		f.settings()
		sent := f.Requests()[0].URL
		assert.Contains(t, sent, "&$filter=", "the name is not escaped")
		decoded, err := url.PathUnescape(sent)
		require.NoError(t, err)
		assert.Equal(t, want, decoded)
	}
}

// audiences records what tokens were asked for.
type audiences struct {
	azcore.TokenCredential
	scopes []string
}

func (a *audiences) GetToken(ctx context.Context, o policy.TokenRequestOptions) (azcore.AccessToken, error) {
	a.scopes = append(a.scopes, o.Scopes...)
	return a.TokenCredential.GetToken(ctx, o)
}

func TestOtherCloudsSendNothingToPublicAzure(t *testing.T) {
	for hosts, config := range map[string]cloud.Configuration{
		`^https://(graph\.microsoft\.us|management\.(core\.)?usgovcloudapi\.net)/`:  cloud.AzureGovernment,
		`^https://(microsoftgraph|management|management\.core)\.chinacloudapi\.cn/`: cloud.AzureChina,
	} {
		for _, ref := range everyKind {
			f := newFixture(t, ref, sim.Config{Cloud: config, PageSize: 1, PIM: sim.PIM{IgnoreFilter: true}})
			cred := &audiences{TokenCredential: f.Credential(sim.CallerID)}
			var err error
			f.client, err = pim.NewClient(cred, &pim.ClientOptions{ClientOptions: f.ClientOptions()})
			require.NoError(t, err)

			requireThreeRules(t, f.mustUpdate(threeRules).Settings)
			for _, r := range f.Requests() {
				assert.Regexp(t, hosts, r.URL)
			}
			require.NotEmpty(t, cred.scopes)
			for _, scope := range cred.scopes {
				assert.Regexp(t, hosts, scope)
			}
		}
	}
}

func TestACloudWithoutGraphStillHasAzureRoles(t *testing.T) {
	f := newFixture(t, member, sim.Config{})
	options := f.ClientOptions()
	options.Cloud = cloud.Configuration{Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
		cloud.ResourceManager: cloud.AzurePublic.Services[cloud.ResourceManager],
		waitfor.Graph:         {},
	}}
	f.connect(pim.ClientOptions{ClientOptions: options})
	_, err := f.get()
	assert.ErrorContains(t, err, "needs an endpoint and audience")
	assert.Empty(t, f.Requests())

	_, err = f.client.Get(t.Context(), azureRole, nil)
	assert.NoError(t, err)
}

func TestClientOptionsApplyToBothServices(t *testing.T) {
	simulate(t, everyKind, sim.PIM{}, func(t *testing.T, f *fixture) {
		var spans []string
		options := f.ClientOptions()
		options.Retry = policy.RetryOptions{MaxRetries: 1}
		options.Telemetry.ApplicationID = "my-tool"
		options.TracingProvider = tracing.NewProvider(func(_, _ string) tracing.Tracer {
			return tracing.NewTracer(func(ctx context.Context, name string, _ *tracing.SpanOptions) (context.Context, tracing.Span) {
				spans = append(spans, name)
				return ctx, tracing.Span{}
			}, nil)
		}, nil)
		f.connect(pim.ClientOptions{ClientOptions: options})
		f.onPatch(func(_ int, req *http.Request, _ func() *http.Response) *http.Response {
			assert.True(t, strings.HasPrefix(req.UserAgent(), "my-tool "), req.UserAgent())
			return sim.ErrorReply(req, http.StatusServiceUnavailable, "Unavailable", "")
		})
		_, err := f.update(threeRules)
		require.ErrorContains(t, err, "503")
		assert.Equal(t, []string{"pim.Client.Update", "HTTP GET", "HTTP PATCH", "HTTP PATCH"},
			slices.Concat(slices.Compact(spans[:len(spans)-2]), spans[len(spans)-2:]))
		assert.Equal(t, 2, f.patches())
	})
}

func TestALongRetryAfterIsHonoured(t *testing.T) {
	simulate(t, everyKind, sim.PIM{}, func(t *testing.T, f *fixture) {
		f.onPatch(func(n int, req *http.Request, _ func() *http.Response) *http.Response {
			if n == 2 {
				return sim.Throttled(req, 2*time.Minute)
			}
			return nil
		})
		requireThreeRules(t, f.mustUpdate(threeRules).Settings)
		log := f.Requests()
		i := slices.IndexFunc(log, func(r sim.Request) bool { return r.Status == http.StatusTooManyRequests })
		assert.GreaterOrEqual(t, log[i+1].Time.Sub(log[i].Time), 2*time.Minute)
		assert.Equal(t, threeRuleIDs, f.truth().Writes)
	})
}

func TestAnOutageInMidWaitIsRiddenOut(t *testing.T) {
	simulate(t, []pim.Ref{member}, sim.PIM{GroupLag: time.Minute}, func(t *testing.T, f *fixture) {
		start := time.Now()
		f.Intercept(func(_ *http.Request, serve func() *http.Response) (*http.Response, error) {
			if since := time.Since(start); since > 5*time.Second && since < 50*time.Second {
				return nil, sim.ErrDropped
			}
			return serve(), nil
		})
		requireThreeRules(t, f.mustUpdate(threeRules).Settings)
	})
}

type wrongSecret struct{}

func (wrongSecret) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{}, errors.New("AADSTS7000215: Invalid client secret provided")
}

func TestAMistypedSecretFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, member, sim.Config{})
		var err error
		f.client, err = pim.NewClient(wrongSecret{}, &pim.ClientOptions{ClientOptions: f.ClientOptions()})
		require.NoError(t, err)
		start := time.Now()
		_, err = f.update(threeRules)
		assert.ErrorContains(t, err, "AADSTS7000215")
		assert.Zero(t, time.Since(start))
	})
}
