// A program outside the repository that uses every package but pim. It sends nothing.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"

	"github.com/azsettle/azsettle/keyvault"
	"github.com/azsettle/azsettle/mgid"
	"github.com/azsettle/azsettle/retrypolicy"
	"github.com/azsettle/azsettle/waitfor"
)

func main() {
	cred := &fake.TokenCredential{}
	if _, err := retrypolicy.New(cred, &retrypolicy.Options{Limits: waitfor.Limits{Grace: -1}}); err != nil {
		log.Fatal(err)
	}
	if _, err := keyvault.WaitForAccess(context.Background(), cred, keyvault.Access{}, nil); err == nil {
		log.Fatal("an empty Access was accepted")
	}
	fmt.Println("imported from a module zip:", mgid.MustParse("ELZDemo"))
}
