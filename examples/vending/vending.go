package main

// This file is ordinary code on the official clients, with no sleep and no retry of its own. It knows nothing of the
// simulator, nor whether retrypolicy is in the clients' options.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/keyvault/armkeyvault"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/msi/armmsi"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armlocks"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/subscription/armsubscription"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"
	"github.com/google/uuid"

	"github.com/azsettle/azsettle/waitfor"
)

const (
	identityName   = "deployer"
	credentialName = "github"
	lockName       = "keep"
	secretName     = "api-key"

	secretsOfficer = "b86a8fe4-44ce-4948-aee5-eccb2c155cd7" // the built-in role Key Vault Secrets Officer
)

var (
	providers = []string{"Microsoft.ManagedIdentity", "Microsoft.KeyVault"}
	// Without a Retry-After, a poller would look only every 30 s.
	polling = &runtime.PollUntilDoneOptions{Frequency: 2 * time.Second}
)

// An order is a team's request for a subscription.
type order struct {
	name         string // of the alias, the resource group and the vault
	location     string
	billingScope string
	repository   string // on GitHub; its main branch may sign in as the identity
}

// A vendor fills one order.
type vendor struct {
	order
	tenantID, callerID string
	credential         azcore.TokenCredential
	options            azcore.ClientOptions // for every client
	waits              *waitfor.Options
	done               func(step string, took time.Duration)

	// Azure chooses these.
	subscriptionID, principalID, vaultID string

	aliases     *armsubscription.AliasClient
	providers   *armresources.ProvidersClient
	groups      *armresources.ResourceGroupsClient
	resources   *armresources.Client
	identities  *armmsi.UserAssignedIdentitiesClient
	federations *armmsi.FederatedIdentityCredentialsClient
	definitions *armauthorization.RoleDefinitionsClient
	assignments *armauthorization.RoleAssignmentsClient
	locks       *armlocks.ManagementLocksClient
	vaults      *armkeyvault.VaultsClient
	secrets     *azsecrets.Client
}

type step struct {
	name string
	run  func(context.Context) error
}

// vend makes everything, and reads each thing back.
func (v *vendor) vend(ctx context.Context, secret string) error {
	return v.run(ctx, []step{
		{"subscription", v.createSubscription},
		{"providers", v.registerProviders},
		{"resource group", v.createGroup},
		{"identity", v.createIdentity},
		{"federated credential", v.createFederation},
		{"custom role", v.createRole},
		{"role assignments", v.createAssignments},
		{"vault", v.createVault},
		{"lock", v.createLock},
		{"secret", func(ctx context.Context) error { return v.setSecret(ctx, secret) }},
		{"inventory", v.awaitInventory},
	})
}

// tearDown deletes what vend made, and checks that each thing is gone. The subscription outlives its alias.
func (v *vendor) tearDown(ctx context.Context) error {
	return v.run(ctx, []step{
		{"lock", v.deleteLock},
		{"secret", v.purgeSecret},
		{"vault", v.purgeVault},
		{"role assignments", v.deleteAssignments},
		{"custom role", v.deleteRole},
		{"federated credential", v.deleteFederation},
		{"identity", v.deleteIdentity},
		{"resource group", v.deleteGroup},
		{"subscription alias", v.deleteAlias},
	})
}

func (v *vendor) run(ctx context.Context, steps []step) error {
	for _, s := range steps {
		began := time.Now()
		if err := s.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		v.done(s.name, time.Since(began))
	}
	return nil
}

func (v *vendor) createSubscription(ctx context.Context) (err error) {
	if v.aliases, err = armsubscription.NewAliasClient(v.credential, v.armOptions()); err != nil {
		return err
	}
	asked := &armsubscription.PutAliasRequestProperties{
		DisplayName: &v.name, BillingScope: &v.billingScope, Workload: new(armsubscription.WorkloadProduction),
	}
	if v.subscriptionID != "" { // name it again, rather than leave it behind and pay for another
		asked = &armsubscription.PutAliasRequestProperties{SubscriptionID: new(v.subscriptionID)}
	}
	poller, err := v.aliases.BeginCreate(ctx, v.name, armsubscription.PutAliasRequest{Properties: asked}, nil)
	if err != nil {
		return err
	}
	created, err := poller.PollUntilDone(ctx, polling)
	if err != nil {
		return err
	}
	v.subscriptionID = value(value(created.Properties).SubscriptionID)
	read, err := v.aliases.Get(ctx, v.name, nil)
	if err != nil {
		return err
	}
	if err := same("subscription ID", value(read.Properties).SubscriptionID, v.subscriptionID); err != nil {
		return err
	}
	if err := v.connect(); err != nil {
		return err
	}
	return v.awaitEnabled(ctx)
}

// connect makes the clients that need the subscription's ID.
func (v *vendor) connect() error {
	id, cred, options := v.subscriptionID, v.credential, v.armOptions()
	vaultOptions := v.armOptions()
	vaultOptions.APIVersion = "2026-02-01" // the client's own version retires on 27 February 2027

	var errs [9]error
	v.providers, errs[0] = armresources.NewProvidersClient(id, cred, options)
	v.groups, errs[1] = armresources.NewResourceGroupsClient(id, cred, options)
	v.resources, errs[2] = armresources.NewClient(id, cred, options)
	v.identities, errs[3] = armmsi.NewUserAssignedIdentitiesClient(id, cred, options)
	v.federations, errs[4] = armmsi.NewFederatedIdentityCredentialsClient(id, cred, options)
	v.definitions, errs[5] = armauthorization.NewRoleDefinitionsClient(cred, options)
	v.assignments, errs[6] = armauthorization.NewRoleAssignmentsClient(id, cred, options)
	v.locks, errs[7] = armlocks.NewManagementLocksClient(id, cred, options)
	v.vaults, errs[8] = armkeyvault.NewVaultsClient(id, cred, vaultOptions)
	return cmp.Or(errs[:]...)
}

// armOptions leaves azcore's own provider registration on. It lies above the per-call policies, so its 15 s polls
// begin only for a conflict that they pass up.
func (v *vendor) armOptions() *arm.ClientOptions { return &arm.ClientOptions{ClientOptions: v.options} }

// awaitEnabled needs an explicit wait, because no write says which state a subscription should be in.
func (v *vendor) awaitEnabled(ctx context.Context) error {
	subscriptions, err := armsubscription.NewSubscriptionsClient(v.credential, v.armOptions())
	if err != nil {
		return err
	}
	return v.until(ctx, func(ctx context.Context) (bool, error) {
		read, err := subscriptions.Get(ctx, v.subscriptionID, nil)
		return value(read.State) == armsubscription.SubscriptionStateEnabled, err
	})
}

// registerProviders does not wait for Registered, which can come days after the provider works in our region.
func (v *vendor) registerProviders(ctx context.Context) error {
	for _, namespace := range providers {
		if _, err := v.providers.Register(ctx, namespace, nil); err != nil {
			return err
		}
		if _, err := v.providers.Get(ctx, namespace, nil); err != nil {
			return err
		}
	}
	return nil
}

func (v *vendor) createGroup(ctx context.Context) error {
	if _, err := v.groups.CreateOrUpdate(ctx, v.name, armresources.ResourceGroup{Location: &v.location}, nil); err != nil {
		return err
	}
	_, err := v.groups.Get(ctx, v.name, nil)
	return err
}

func (v *vendor) createIdentity(ctx context.Context) error {
	created, err := v.identities.CreateOrUpdate(ctx, v.name, identityName, armmsi.Identity{Location: &v.location}, nil)
	if err != nil {
		return err
	}
	v.principalID = value(value(created.Properties).PrincipalID)
	read, err := v.identities.Get(ctx, v.name, identityName, nil)
	if err != nil {
		return err
	}
	return same("principal", value(read.Properties).PrincipalID, v.principalID)
}

func (v *vendor) createFederation(ctx context.Context) error {
	subject := "repo:" + v.repository + ":ref:refs/heads/main"
	_, err := v.federations.CreateOrUpdate(ctx, v.name, identityName, credentialName, armmsi.FederatedIdentityCredential{
		Properties: &armmsi.FederatedIdentityCredentialProperties{
			Issuer: new("https://token.actions.githubusercontent.com"), Subject: &subject,
			Audiences: []*string{new("api://AzureADTokenExchange")},
		},
	}, nil)
	if err != nil {
		return err
	}
	read, err := v.federations.Get(ctx, v.name, identityName, credentialName, nil)
	if err != nil {
		return err
	}
	return same("subject", value(read.Properties).Subject, subject)
}

func (v *vendor) createRole(ctx context.Context) error {
	name := v.name + " deployer"
	_, err := v.definitions.CreateOrUpdate(ctx, v.subscriptionScope(), v.roleGUID(), armauthorization.RoleDefinition{
		Properties: &armauthorization.RoleDefinitionProperties{
			RoleName: &name, RoleType: new("CustomRole"), AssignableScopes: []*string{new(v.subscriptionScope())},
			Permissions: []*armauthorization.Permission{{Actions: []*string{new("Microsoft.Resources/deployments/*")}}},
		},
	}, nil)
	if err != nil {
		return err
	}
	read, err := v.definitions.Get(ctx, v.subscriptionScope(), v.roleGUID(), nil)
	if err != nil {
		return err
	}
	return same("name", value(read.Properties).RoleName, name)
}

// A grant is a role assignment on the resource group.
type grant struct{ name, principalID, roleGUID string }

func (v *vendor) grants() []grant {
	return []grant{
		{v.stableGUID("the identity's assignment"), v.principalID, v.roleGUID()},
		// The caller owns the subscription, but that gives no access to a vault's data.
		{v.stableGUID("the caller's assignment"), v.callerID, secretsOfficer},
	}
}

func (v *vendor) createAssignments(ctx context.Context) error {
	for _, g := range v.grants() {
		role := v.subscriptionScope() + "/providers/Microsoft.Authorization/roleDefinitions/" + g.roleGUID
		_, err := v.assignments.Create(ctx, v.groupScope(), g.name, armauthorization.RoleAssignmentCreateParameters{
			Properties: &armauthorization.RoleAssignmentProperties{PrincipalID: &g.principalID, RoleDefinitionID: &role},
		}, nil)
		if err != nil {
			return err
		}
		read, err := v.assignments.Get(ctx, v.groupScope(), g.name, nil)
		if err != nil {
			return err
		}
		if err := same("principal", value(read.Properties).PrincipalID, g.principalID); err != nil {
			return err
		}
	}
	return nil
}

func (v *vendor) createVault(ctx context.Context) error {
	poller, err := v.vaults.BeginCreateOrUpdate(ctx, v.name, v.name, armkeyvault.VaultCreateOrUpdateParameters{
		Location: &v.location,
		Properties: &armkeyvault.VaultProperties{
			TenantID: &v.tenantID, EnableRbacAuthorization: new(true),
			SKU: &armkeyvault.SKU{Family: new(armkeyvault.SKUFamilyA), Name: new(armkeyvault.SKUNameStandard)},
		},
	}, nil)
	if err != nil {
		return err
	}
	if _, err := poller.PollUntilDone(ctx, polling); err != nil {
		return err
	}
	read, err := v.vaults.Get(ctx, v.name, v.name, nil)
	if err != nil {
		return err
	}
	v.vaultID = value(read.ID)
	v.secrets, err = azsecrets.NewClient(value(value(read.Properties).VaultURI), v.credential, &azsecrets.ClientOptions{ClientOptions: v.options})
	return err
}

func (v *vendor) createLock(ctx context.Context) error {
	_, err := v.locks.CreateOrUpdateByScope(ctx, v.vaultID, lockName, armlocks.ManagementLockObject{
		Properties: &armlocks.ManagementLockProperties{Level: new(armlocks.LockLevelCanNotDelete)},
	}, nil)
	if err != nil {
		return err
	}
	read, err := v.locks.GetByScope(ctx, v.vaultID, lockName, nil)
	if err != nil {
		return err
	}
	return same("level", value(read.Properties).Level, armlocks.LockLevelCanNotDelete)
}

func (v *vendor) setSecret(ctx context.Context, secret string) error {
	if _, err := v.secrets.SetSecret(ctx, secretName, azsecrets.SetSecretParameters{Value: &secret}, nil); err != nil {
		return err
	}
	read, err := v.secrets.GetSecret(ctx, secretName, "", nil)
	if err != nil {
		return err
	}
	if value(read.Value) != secret {
		return errors.New("it reads back with another value") // neither value belongs in a log
	}
	return nil
}

// awaitInventory needs an explicit wait, because only its reader knows what a list should hold.
func (v *vendor) awaitInventory(ctx context.Context) error {
	return v.until(ctx, func(ctx context.Context) (bool, error) {
		missing := map[string]bool{identityName: true, strings.ToLower(v.name): true}
		for pager := v.resources.NewListByResourceGroupPager(v.name, nil); pager.More(); {
			page, err := pager.NextPage(ctx)
			if err != nil {
				return false, err
			}
			for _, listed := range page.Value {
				delete(missing, strings.ToLower(value(listed.Name)))
			}
		}
		return len(missing) == 0, nil
	})
}

func (v *vendor) deleteLock(ctx context.Context) error {
	if _, err := v.locks.DeleteByScope(ctx, v.vaultID, lockName, nil); err != nil {
		return err
	}
	return mustBeGone(v.locks.GetByScope(ctx, v.vaultID, lockName, nil))
}

func (v *vendor) purgeSecret(ctx context.Context) error {
	if _, err := v.secrets.DeleteSecret(ctx, secretName, nil); err != nil {
		return err
	}
	if err := mustBeGone(v.secrets.GetSecret(ctx, secretName, "", nil)); err != nil {
		return err
	}
	if _, err := v.secrets.PurgeDeletedSecret(ctx, secretName, nil); err != nil {
		return err
	}
	return mustBeGone(v.secrets.GetDeletedSecret(ctx, secretName, nil))
}

func (v *vendor) purgeVault(ctx context.Context) error {
	if _, err := v.vaults.Delete(ctx, v.name, v.name, nil); err != nil {
		return err
	}
	poller, err := v.vaults.BeginPurgeDeleted(ctx, v.name, v.location, nil)
	if err != nil {
		return err
	}
	if _, err := poller.PollUntilDone(ctx, polling); err != nil {
		return err
	}
	// The policy judges reads after a DELETE only for the types that it knows to vanish, since some are merely reset.
	// Vaults, resource groups and aliases are not among them.
	return v.until(ctx, func(ctx context.Context) (bool, error) {
		if gone, err := isGone(v.vaults.Get(ctx, v.name, v.name, nil)); !gone {
			return false, err
		}
		return isGone(v.vaults.GetDeleted(ctx, v.name, v.location, nil))
	})
}

func (v *vendor) deleteAssignments(ctx context.Context) error {
	for _, g := range v.grants() {
		if _, err := v.assignments.Delete(ctx, v.groupScope(), g.name, nil); err != nil {
			return err
		}
		if err := mustBeGone(v.assignments.Get(ctx, v.groupScope(), g.name, nil)); err != nil {
			return err
		}
	}
	return nil
}

func (v *vendor) deleteRole(ctx context.Context) error {
	if _, err := v.definitions.Delete(ctx, v.subscriptionScope(), v.roleGUID(), nil); err != nil {
		return err
	}
	return mustBeGone(v.definitions.Get(ctx, v.subscriptionScope(), v.roleGUID(), nil))
}

func (v *vendor) deleteFederation(ctx context.Context) error {
	if _, err := v.federations.Delete(ctx, v.name, identityName, credentialName, nil); err != nil {
		return err
	}
	return mustBeGone(v.federations.Get(ctx, v.name, identityName, credentialName, nil))
}

func (v *vendor) deleteIdentity(ctx context.Context) error {
	if _, err := v.identities.Delete(ctx, v.name, identityName, nil); err != nil {
		return err
	}
	return mustBeGone(v.identities.Get(ctx, v.name, identityName, nil))
}

func (v *vendor) deleteGroup(ctx context.Context) error {
	poller, err := v.groups.BeginDelete(ctx, v.name, nil)
	if err != nil {
		return err
	}
	if _, err := poller.PollUntilDone(ctx, polling); err != nil {
		return err
	}
	return v.until(ctx, func(ctx context.Context) (bool, error) { return isGone(v.groups.Get(ctx, v.name, nil)) })
}

func (v *vendor) deleteAlias(ctx context.Context) error {
	if _, err := v.aliases.Delete(ctx, v.name, nil); err != nil {
		return err
	}
	return v.until(ctx, func(ctx context.Context) (bool, error) { return isGone(v.aliases.Get(ctx, v.name, nil)) })
}

func (v *vendor) until(ctx context.Context, holds func(context.Context) (bool, error)) error {
	_, err := waitfor.Until(ctx, v.credential, holds, v.waits)
	return err
}

func (v *vendor) subscriptionScope() string { return "/subscriptions/" + v.subscriptionID }

func (v *vendor) groupScope() string { return v.subscriptionScope() + "/resourceGroups/" + v.name }

func (v *vendor) roleGUID() string { return v.stableGUID("the custom role") }

// stableGUID is the same each time that the order is filled.
func (v *vendor) stableGUID(purpose string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(v.name+"|"+purpose)).String()
}

var errStillThere = errors.New("it was deleted, but can still be read")

// isGone takes the results of a client's Get.
func isGone[T any](_ T, err error) (bool, error) {
	if waitfor.IsNotFound(err) {
		return true, nil
	}
	return false, err
}

// mustBeGone takes the results of a client's Get.
func mustBeGone[T any](_ T, err error) error {
	if waitfor.IsNotFound(err) {
		return nil
	}
	return cmp.Or(err, errStillThere)
}

func same[T comparable](field string, read *T, written T) error {
	if value(read) != written {
		return fmt.Errorf("its %s reads back as %v, not %v", field, value(read), written)
	}
	return nil
}

// value returns the zero value for a field that an answer left out.
func value[T any](field *T) (v T) {
	if field != nil {
		v = *field
	}
	return v
}
