package keyvault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/keyvault/armkeyvault"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/parallel"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/wait"
)

const (
	maxSubscriptions = 20 // that are searched for a vault
	recordsTimeout   = 5 * time.Second
)

// A vault is a data-plane host, with what Resource Manager says of it.
type vault struct {
	*wait.Engine
	host   string
	id     scope.Scope // or none
	caller string      // as a refusal has named it

	searched time.Time
	read     time.Time
	record   *armkeyvault.Vault // or nil, if it cannot be read
	assigned *rbac.Grant        // by Grant, and perhaps not listed yet
}

func newVault(e *wait.Engine, vaultURL string) (*vault, error) {
	host, err := vaultHost(e.Azure, vaultURL)
	return &vault{Engine: e, host: host}, err
}

func (v *vault) name() string {
	name, _, _ := strings.Cut(v.host, ".")
	return name
}

func (v *vault) hasID(id scope.Scope) bool {
	return isVault(id) && strings.EqualFold(id.Name(), v.name())
}

func isVault(id scope.Scope) bool {
	return id.Is("Microsoft.KeyVault/vaults") && id.Parent() == id.Container() && id.Parent().Parent().Subscription() != ""
}

func parseVaultID(text string) (scope.Scope, error) {
	id, err := scope.Parse(text)
	if err != nil {
		return "", fmt.Errorf("keyvault: VaultID: %w", err)
	}
	if !isVault(id) {
		return "", fmt.Errorf("keyvault: %q is not a vault's resource ID, which ends in /providers/Microsoft.KeyVault/vaults/{name}", id)
	}
	return id, nil
}

func readVault(ctx context.Context, azure *client.Azure, id scope.Scope) (*armkeyvault.Vault, error) {
	options := azure.ARMOptions()
	options.APIVersion = client.VaultAPIVersion
	vaults, err := armkeyvault.NewVaultsClient(id.Subscription().Name(), azure.Credential(), options)
	if err != nil {
		return nil, err
	}
	result, err := vaults.Get(ctx, id.Container().Name(), id.Name(), nil)
	if err != nil {
		return nil, err
	}
	return &result.Vault, nil
}

func usesAccessPolicies(record *armkeyvault.Vault) bool {
	return record != nil && !client.Value(client.Value(record.Properties).EnableRbacAuthorization)
}

// search looks for the vault's resource ID, which a vault tells only those whom a role refuses.
func (v *vault) search(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The official client for this one list is not worth another module in every importer's go.mod.
	subscriptions, err := client.Get[struct {
		Value []struct{ SubscriptionID string }
	}](ctx, v.Azure, "/subscriptions?api-version=2022-12-01")
	if err != nil {
		return err
	}
	var found atomic.Pointer[scope.Scope]
	errs := parallel.Each(ctx, min(len(subscriptions.Value), maxSubscriptions), func(ctx context.Context, i int) error {
		vaults, err := armkeyvault.NewVaultsClient(subscriptions.Value[i].SubscriptionID, v.Azure.Credential(), v.Azure.ARMOptions())
		if err != nil {
			return err
		}
		// This is Resource Manager's own list of resources, so Key Vault's API version does not apply.
		rows, err := client.Collect(ctx, vaults.NewListPager(nil), func(p armkeyvault.VaultsClientListResponse) []*armkeyvault.Resource { return p.Value })
		for _, row := range client.Values(rows) {
			if id := scope.Nearest(client.Value(row.ID)); v.hasID(id) {
				found.Store(&id)
				cancel()
			}
		}
		return err
	})
	if v.id = client.Value(found.Load()); v.id != "" || ctx.Err() != nil {
		return nil
	}
	return cmp.Or(errs...)
}

// learn notes what a refusal tells of the vault and the caller.
func (v *vault) learn(r *refusal.Refusal) {
	v.id = cmp.Or(v.id, r.Needs[0].At().Resource())
	v.caller = cmp.Or(v.caller, r.Principal)
}

// holdings are the caller's grants on a vault, whichever way the vault keeps them.
type holdings struct {
	rbac.Evidence
	refusal   reason.Reason // what the vault would say without them
	principal string
}

// holdings reads the caller's grants. What may not be read gives none; only a fault that may pass is an error.
func (v *vault) holdings(ctx context.Context, within func(vaultID scope.Scope) scope.Scope, since time.Time) (holdings, error) {
	// The timeout is each request's, so that time spent in our own queue does not make Resource Manager seem unreachable.
	ctx = policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: 2, TryTimeout: recordsTimeout, ShouldRetry: func(_ *http.Response, err error) bool {
		return err != nil && !errors.Is(err, context.DeadlineExceeded)
	}})
	signingIn, cancel := context.WithTimeout(ctx, recordsTimeout)
	defer cancel()
	self, err := v.Azure.Self(signingIn)
	if self.Object = cmp.Or(self.Object, v.caller); err != nil || self.Object == "" {
		return holdings{}, nil // a credential may serve the vault and not Resource Manager
	}
	if v.id == "" && v.searched.Before(since) {
		if err := v.search(ctx); refusal.Transient(err) {
			return holdings{}, fault(ctx, err)
		}
		v.searched = time.Now()
	}
	if v.id == "" {
		return holdings{}, nil
	}
	if v.read.Before(since) {
		record, err := readVault(ctx, v.Azure, v.id)
		if refusal.Transient(err) {
			return holdings{}, fault(ctx, err)
		}
		v.record, v.read = record, time.Now()
	}
	if usesAccessPolicies(v.record) {
		return holdings{v.accessPolicies(self.Object), reason.AccessPolicy, self.Object}, nil
	}
	grants := v.Reader.Grants(ctx, rbac.Query{Principal: self.Object, Scope: within(v.id), Freshness: rbac.Freshness{MaxAge: time.Since(since)}})
	if refusal.Transient(grants.Err) {
		return holdings{}, fault(ctx, grants.Err)
	}
	if v.assigned != nil {
		grants.Grants = append(grants.Grants, *v.assigned)
	}
	return holdings{grants, reason.AccessRefused, self.Object}, nil
}

// fault keeps the wait going when Resource Manager fails. If that can never be reached, as from behind
// some firewalls, the probes have to decide alone.
func fault(ctx context.Context, err error) error {
	if errors.As(err, new(client.Unanswered)) && ctx.Err() == nil {
		return nil
	}
	return &refusal.Refusal{Reason: reason.Unavailable, Err: err}
}

// accessPolicies puts a principal's own access policies in terms of roles, for the one evaluator.
func (v *vault) accessPolicies(principal string) rbac.Evidence {
	changed := cmp.Or(v.Azure.Local(client.Value(client.Value(v.record.SystemData).LastModifiedAt)), time.Now())
	var e rbac.Evidence
	for _, policy := range client.Values(client.Value(v.record.Properties).AccessPolicies) {
		if id, _ := scope.GUID(client.Value(policy.ObjectID)); id != principal || client.Value(policy.ApplicationID) != "" {
			continue
		}
		p := client.Value(policy.Permissions)
		role := roleWith(func(_ operation, r right) bool {
			return permits(r, "secrets", p.Secrets) || permits(r, "keys", p.Keys) || permits(r, "certificates", p.Certificates)
		})
		e.Grants = append(e.Grants, rbac.Grant{Role: role, Oldest: changed, Newest: changed})
	}
	return e
}

func permits[P ~string](r right, collection string, permissions []*P) bool {
	return r.collection == collection && slices.ContainsFunc(client.Values(permissions), func(p P) bool {
		return strings.EqualFold(string(p), r.permission) || strings.EqualFold(string(p), "all")
	})
}
