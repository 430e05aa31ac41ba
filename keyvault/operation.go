package keyvault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azcertificates"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azkeys"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/wait"
)

// Operation is something to be done in a vault.
type Operation string

// The operations. Reads and contacts are observed. The others are inferred, because their own requests
// are not harmless.
const (
	ReadSecrets       Operation = "ReadSecrets"       // get a secret's value
	WriteSecrets      Operation = "WriteSecrets"      // set a secret
	ReadKeys          Operation = "ReadKeys"          // get a key's public part
	WriteKeys         Operation = "WriteKeys"         // create a key
	UseKeys           Operation = "UseKeys"           // use a key's private part; unwrapping stands for all such use
	ReadCertificates  Operation = "ReadCertificates"  // get a certificate
	WriteCertificates Operation = "WriteCertificates" // create a certificate
	ManageContacts    Operation = "ManageContacts"    // get and set the certificate contacts
)

// A right is one thing that a vault authorises, as roles and as access policies name it.
type right struct {
	action                 string // after "Microsoft.KeyVault/vaults/"
	collection, permission string
	// probe is a harmless request that needs the right, if there is one. It drops the answer unread.
	probe func(ctx context.Context, c clients, name string) error
}

func (r right) dataAction() rbac.Action {
	return rbac.Action{Name: "Microsoft.KeyVault/vaults/" + r.action, Data: true}
}

func (r right) policyName() string { return strings.ToLower(r.collection + " " + r.permission) }

type operation struct {
	name   Operation
	wanted right
	// standIns are probed where wanted cannot be. Of the built-in roles, only those that hold wanted hold them all.
	standIns []right
}

func drop[T any](_ T, err error) error { return err }

// noVersion keeps a probe from using a real key.
const noVersion = "00000000000000000000000000000000"

var operations = []operation{
	{name: ReadSecrets, wanted: right{"secrets/getSecret/action", "secrets", "get", func(ctx context.Context, c clients, name string) error {
		return drop(c.secrets.GetSecret(ctx, name, "", nil))
	}}},
	{WriteSecrets, right{"secrets/setSecret/action", "secrets", "set", nil}, []right{
		{"secrets/backup/action", "secrets", "backup", func(ctx context.Context, c clients, name string) error {
			return drop(c.secrets.BackupSecret(ctx, name, nil))
		}},
	}},
	{name: ReadKeys, wanted: right{"keys/read", "keys", "get", func(ctx context.Context, c clients, name string) error {
		return drop(c.keys.GetKey(ctx, name, "", nil))
	}}},
	{WriteKeys, right{"keys/create/action", "keys", "create", nil}, []right{
		// Crypto User can back up but not create, and cannot read a rotation policy.
		{"keys/backup/action", "keys", "backup", func(ctx context.Context, c clients, name string) error {
			return drop(c.keys.BackupKey(ctx, name, nil))
		}},
		{"keyrotationpolicies/read", "keys", "getrotationpolicy", func(ctx context.Context, c clients, name string) error {
			return drop(c.keys.GetKeyRotationPolicy(ctx, name, nil))
		}},
	}},
	{name: UseKeys, wanted: right{"keys/unwrap/action", "keys", "unwrapKey", func(ctx context.Context, c clients, name string) error {
		junk := azkeys.KeyOperationParameters{Algorithm: new(azkeys.EncryptionAlgorithmRSAOAEP256), Value: make([]byte, 256)}
		return drop(c.keys.UnwrapKey(ctx, name, noVersion, junk, nil))
	}}},
	{name: ReadCertificates, wanted: right{"certificates/read", "certificates", "get", func(ctx context.Context, c clients, name string) error {
		return drop(c.certificates.GetCertificate(ctx, name, "", nil))
	}}},
	{WriteCertificates, right{"certificates/create/action", "certificates", "create", nil}, []right{
		{"certificates/backup/action", "certificates", "backup", func(ctx context.Context, c clients, name string) error {
			return drop(c.certificates.BackupCertificate(ctx, name, nil))
		}},
	}},
	{name: ManageContacts, wanted: right{"certificatecontacts/write", "certificates", "managecontacts", func(ctx context.Context, c clients, _ string) error {
		return drop(c.certificates.GetContacts(ctx, nil))
	}}},
}

func (op operation) observed() bool { return op.standIns == nil && op.name != UseKeys }

func (op operation) standInActions() []rbac.Action {
	actions := make([]rbac.Action, len(op.standIns))
	for i, r := range op.standIns {
		actions[i] = r.dataAction()
	}
	return actions
}

func lookUp(names []Operation) ([]operation, error) {
	var found []operation
	for _, name := range names {
		is := func(op operation) bool { return strings.EqualFold(string(op.name), strings.TrimSpace(string(name))) }
		i := slices.IndexFunc(operations, is)
		if i < 0 {
			var known []Operation
			for _, op := range operations {
				known = append(known, op.name)
			}
			return nil, fmt.Errorf("keyvault: unknown operation %q; the operations are %v", name, known)
		}
		if !slices.ContainsFunc(found, is) {
			found = append(found, operations[i])
		}
	}
	if found == nil {
		return nil, errors.New("keyvault: no operations are given")
	}
	return found, nil
}

// authorised reports whether an error comes from beyond the vault's access check. A 400 is not among
// these, since a vault may look at the body first.
func authorised(err error) bool {
	return err == nil || refusal.HasCode(err,
		"SecretNotFound", "KeyNotFound", "CertificateNotFound", "ContactsNotFound",
		"SecretDisabled", "KeyDisabled", "CertificateDisabled", "SecretManagedByKeyVault", "KeyManagedByKeyVault")
}

type clients struct {
	secrets      *azsecrets.Client
	keys         *azkeys.Client
	certificates *azcertificates.Client
}

func newClients(e *wait.Engine, host string) (c clients, err error) {
	options, cred := e.Azure.Options(host), e.Azure.Credential()
	options.Logging.IncludeBody = false // a probe of a named secret draws its value
	if c.secrets, err = azsecrets.NewClient("https://"+host, cred, &azsecrets.ClientOptions{ClientOptions: options}); err != nil {
		return c, err
	}
	if c.keys, err = azkeys.NewClient("https://"+host, cred, &azkeys.ClientOptions{ClientOptions: options}); err != nil {
		return c, err
	}
	c.certificates, err = azcertificates.NewClient("https://"+host, cred, &azcertificates.ClientOptions{ClientOptions: options})
	return c, err
}
