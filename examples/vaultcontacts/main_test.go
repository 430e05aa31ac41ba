package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azcertificates"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/examples/internal/console"
	"github.com/azsettle/azsettle/examples/internal/tenant"
	"github.com/azsettle/azsettle/waitfor"
	"github.com/azsettle/azsettle/waitfor/waitfortest"
)

func setUpIn(t *testing.T, azure *waitfortest.Azure) (string, error) {
	var out strings.Builder
	err := setUp(t.Context(), console.New(&out, 0), tenant.Simulated(azure, waitfor.Limits{}), simulatedGroup(), "westeurope")
	return out.String(), err
}

func TestTheVaultIsUsedAsSoonAsItsRolesAreInForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lag = 8 * time.Minute
		azure, began := simulate(lag), time.Now()
		out, err := setUpIn(t, azure)
		require.NoError(t, err)
		assert.WithinRange(t, time.Now(), began.Add(lag), began.Add(lag+15*time.Second))
		assert.Regexp(t, `(?s)waiting.*Officer: assigned.*Officer: assigned.*wrote the secret`, out)

		certificates, err := azcertificates.NewClient("https://"+vaultName(simulatedGroup())+".vault.azure.net", azure.Credential(),
			&azcertificates.ClientOptions{ClientOptions: azure.ClientOptions()})
		require.NoError(t, err)
		stored, err := certificates.GetContacts(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, []*azcertificates.Contact{{Email: new(contact)}}, stored.ContactList)

		out, err = setUpIn(t, azure)
		require.NoError(t, err)
		assert.Equal(t, 2, strings.Count(out, "already assigned"))
		assert.NotContains(t, out, "waiting")
	})
}

func TestAContributorIsToldThatItCannotAssignRoles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		azure := waitfortest.New(nil)
		azure.Grant(waitfortest.Grant{Role: waitfortest.Contributor, Scope: waitfortest.ResourceGroupScope})
		_, err := setUpIn(t, azure)
		assert.ErrorIs(t, err, waitfor.ErrDenied)
		assert.ErrorContains(t, err, "roleAssignments/write")
	})
}
