package keyvault_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/azsettle/azsettle/keyvault"
	"github.com/azsettle/azsettle/waitfor"
	"github.com/azsettle/azsettle/waitfor/waitfortest"
)

func ExampleGrant() {
	azure := waitfortest.New(nil) // simulated; a real program passes nil options
	azure.Grant(waitfortest.Grant{Role: waitfortest.Owner, Scope: waitfortest.SubscriptionScope})
	vaultID, _ := azure.AddVault(waitfortest.Vault{Name: "demo"})

	result, err := keyvault.Grant(context.Background(), azure.Credential(), keyvault.Assignment{
		VaultID: vaultID, Role: keyvault.SecretsOfficer, PrincipalID: waitfor.Caller,
	}, &waitfor.Options{ClientOptions: azure.ClientOptions()})
	fmt.Println(result.Created, err)
	// Output: true <nil>
}

func ExampleWaitForAccess() {
	azure := waitfortest.New(nil) // simulated; a real program passes nil options
	_, vaultURL := azure.AddVault(waitfortest.Vault{Name: "demo", Firewall: true})

	_, err := keyvault.WaitForAccess(context.Background(), azure.Credential(), keyvault.Access{
		VaultURL: vaultURL, Operations: []keyvault.Operation{keyvault.WriteSecrets},
	}, &waitfor.Options{ClientOptions: azure.ClientOptions()})
	if stopped, ok := errors.AsType[*waitfor.Error](err); ok {
		fmt.Println(stopped.Verdict, stopped.Reason, stopped.Detail)
	}
	// Output: denied Firewall client address 192.0.2.44
}
