// Package keyvault waits until a vault honours a role or an access policy, and assigns roles in an order
// that cannot go wrong.
package keyvault

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/parallel"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/verdict"
	"github.com/azsettle/azsettle/internal/wait"
	"github.com/azsettle/azsettle/waitfor"
)

// Service names Key Vault in a cloud.Configuration. It is derived for the public, US Government and China
// clouds. Any other cloud must set its Audience, such as "https://vault.azure.net".
const Service cloud.ServiceName = client.VaultService

// Access is what the caller should be able to do in a vault.
type Access struct {
	// VaultURL is such as "https://name.vault.azure.net".
	VaultURL string
	// Operations must not be empty.
	Operations []Operation
	// Name is for a role held on one secret, key or certificate, which need not exist.
	Name string
	// VaultID is the vault's resource ID, and is optional. A write is checked against the caller's roles
	// there. Without it the vault is looked for in the caller's first 20 subscriptions.
	VaultID string
}

// WaitForAccess waits until the vault lets the caller do every one of the operations. Its probes change
// nothing, and a secret's value is neither kept nor shown.
//
// A write is probed with a backup, and Result.Observed is then false. Where the caller's roles or access
// policy show that a backup proves nothing, the write is inferred from its grant being Limits.Settle old.
func WaitForAccess(ctx context.Context, cred azcore.TokenCredential, a Access, o *waitfor.Options) (waitfor.Result, error) {
	ops, err := lookUp(a.Operations)
	if err != nil {
		return waitfor.Result{}, err
	}
	name := strings.TrimSpace(a.Name)
	if a.Name != "" && !objectName.MatchString(name) {
		return waitfor.Result{}, fmt.Errorf("keyvault: the name %q must be 1 to 127 letters, digits or hyphens", a.Name)
	}
	e, err := newEngine(cred, o)
	if err != nil {
		return waitfor.Result{}, err
	}
	v, err := newVault(e, a.VaultURL)
	if err != nil {
		return waitfor.Result{}, err
	}
	if a.VaultID != "" {
		if v.id, err = parseVaultID(a.VaultID); err != nil {
			return waitfor.Result{}, err
		}
		if !v.hasID(v.id) {
			return waitfor.Result{}, fmt.Errorf("keyvault: VaultID is that of %q, and VaultURL that of %q", v.id.Name(), v.name())
		}
	}
	w, err := v.newWait(ops, name)
	if err != nil {
		return waitfor.Result{}, err
	}
	r, err := e.Run(ctx, wait.Call{Name: "keyvault.WaitForAccess", Subject: w.subject(ops), Profile: wait.ProbeProfile, Try: w.try})
	return waitfor.Result{Waited: r.Waited, Attempts: r.Attempts, Observed: err == nil && w.observed()}, err
}

func newEngine(cred azcore.TokenCredential, o *waitfor.Options) (*wait.Engine, error) {
	if o == nil {
		o = &waitfor.Options{}
	}
	return wait.New(cred, wait.Options{
		ClientOptions: o.ClientOptions, Limits: verdict.Limits(o.Limits), OnEvent: o.OnEvent, Tracker: (*wait.Tracker)(o.Tracker),
	})
}

var (
	objectName = regexp.MustCompile(`^[0-9A-Za-z-]{1,127}$`)
	vaultName  = regexp.MustCompile(`^[0-9A-Za-z-]{1,63}$`)
)

// vaultHost makes sure that a token for the vault goes to a vault.
func vaultHost(azure *client.Azure, vaultURL string) (string, error) {
	suffix, err := azure.VaultSuffix()
	if err != nil {
		return "", fmt.Errorf("keyvault: %w", err)
	}
	// The URL itself is not quoted, since a mistaken one may be signed.
	u, err := url.Parse(strings.TrimSpace(vaultURL))
	if err != nil || u.Scheme != "https" {
		return "", fmt.Errorf("keyvault: the vault URL must use HTTPS, as in https://name%s", suffix)
	}
	host := client.Host(u)
	if name, ok := strings.CutSuffix(host, suffix); !ok || !vaultName.MatchString(name) {
		return "", fmt.Errorf("keyvault: %q is not a vault of the configured cloud, where they are https://name%s", host, suffix)
	}
	if strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" || u.User != nil {
		return "", fmt.Errorf("keyvault: the vault URL must be only https://%s; a secret, key or certificate goes in Name", host)
	}
	return host, nil
}

// An accessWait is one wait for operations in a vault.
type accessWait struct {
	*vault
	clients  clients
	ops      []operation
	refused  *operation // by the last try
	object   string     // or "" for the whole vault
	settling wait.Settling
}

func (v *vault) newWait(ops []operation, object string) (*accessWait, error) {
	c, err := newClients(v.Engine, v.host)
	return &accessWait{vault: v, clients: c, ops: ops, object: object}, err
}

func (w *accessWait) observed() bool {
	return !slices.ContainsFunc(w.ops, func(op operation) bool { return !op.observed() })
}

// subject names the access to some operations.
func (w *accessWait) subject(ops []operation) string {
	subject := w.host + "/" + strings.ToLower(w.object)
	for _, op := range ops {
		subject += " " + string(op.name)
	}
	return subject
}

func (w *accessWait) try(ctx context.Context) wait.Outcome {
	// What was refused last time goes first and alone, so that a wait costs one request a try.
	began := time.Now()
	if w.refused != nil {
		if _, err := w.decide(ctx, *w.refused, w.probe(*w.refused)(ctx), began); err != nil {
			return wait.Probed(err)
		}
	}
	answers := parallel.Each(ctx, len(w.ops), func(ctx context.Context, i int) error {
		if w.refused != nil && w.ops[i].name == w.refused.name {
			return nil
		}
		return w.probe(w.ops[i])(ctx)
	})

	var telling []operation
	var probes []wait.Probe
	for i, op := range w.ops {
		tells, err := w.decide(ctx, op, answers[i], began)
		if err != nil {
			w.refused = &op
			return wait.Probed(err)
		}
		if tells {
			telling = append(telling, op)
			probes = append(probes, w.probe(op))
		}
	}
	if probes == nil {
		return wait.Outcome{}
	}
	return wait.Outcome{Confirm: &wait.Confirmation{Probe: wait.All(probes...), Of: w.subject(telling)}}
}

// probe makes the operation's harmless requests. A refusal is put in terms of the operation itself.
func (w *accessWait) probe(op operation) wait.Probe {
	rights := op.standIns
	if rights == nil {
		rights = []right{op.wanted}
	}
	return func(ctx context.Context) error {
		for _, r := range rights {
			if err := r.probe(ctx, w.clients, cmp.Or(w.object, wait.MissingName())); !authorised(err) {
				return w.restate(err, op)
			}
		}
		return nil
	}
}

func (w *accessWait) restate(err error, op operation) error {
	if strings.EqualFold(refusal.UnknownHost(err), w.host) {
		return &refusal.Refusal{Reason: reason.NameNotResolved, Detail: w.host, Err: err}
	}
	r := refusal.FromError(err)
	if r == nil || r.Request == nil || reason.Ordinary(r.Reason) {
		return err
	}
	at := r.Needs[0].At().Resource()
	if !w.hasID(at) {
		at = ""
	}
	restated := r.Restated(r.Reason, w.need(op, at))
	if r.Reason == reason.AccessPolicy {
		restated.Permission = op.wanted.policyName()
		restated.Detail = "needs the permission " + op.wanted.collection + " " + op.wanted.permission
		for _, standIn := range op.standIns {
			restated.Detail += ", probed with " + standIn.permission
		}
	}
	return restated
}

func (w *accessWait) need(op operation, vaultID scope.Scope) refusal.Need {
	if vaultID != "" && w.object != "" && op.name != ManageContacts {
		vaultID += scope.Scope("/" + op.wanted.collection + "/" + w.object)
	}
	return wait.NeedOf(op.wanted.dataAction(), vaultID)
}

// drawRefusal tries to be refused something else, because a refusal names the vault and the caller.
// Crypto User and Reader together pass the stand-ins for WriteKeys, and only their assignments show that.
func (w *accessWait) drawRefusal(ctx context.Context) bool {
	for _, op := range operations {
		if w.caller == "" && (op.name == WriteSecrets || op.name == WriteCertificates) {
			if r := refusal.FromError(w.probe(op)(ctx)); r != nil && r.Reason == reason.AccessRefused && r.Principal != "" {
				w.learn(r)
				return true
			}
		}
	}
	return false
}

// decide returns a refusal unless the operation is allowed, given how its probe fared. It also reports
// whether the probe tells anything about that, which a write's stand-ins may not.
func (w *accessWait) decide(ctx context.Context, op operation, probed error, since time.Time) (tells bool, err error) {
	refused := refusal.FromError(probed)
	if op.standIns == nil || probed != nil && (refused == nil || !reason.AboutAccess(refused.Reason)) {
		return true, probed
	}
	// While the vault refuses, the records can only show that it always will, which is in no hurry.
	if refused != nil {
		since = since.Add(-time.Minute)
		w.learn(refused)
	}
	held, err := w.holdings(ctx, func(id scope.Scope) scope.Scope { return w.need(op, id).At() }, since)
	if err != nil {
		return false, cmp.Or(probed, err)
	}
	if op.name == WriteKeys && refused == nil && held.principal == "" && w.drawRefusal(ctx) {
		return w.decide(ctx, op, nil, since)
	}
	need, standIns := w.need(op, w.id), op.standInActions()
	found, allowsStandIns := held.Find(op.wanted.dataAction()), held.AllowsAll(standIns)
	switch {
	case found.Match == rbac.No && allowsStandIns && refused == nil:
		// What let the stand-ins through does not allow the write.
		return false, &refusal.Refusal{Reason: held.refusal, Principal: held.principal, Needs: []refusal.Need{need}, Permission: op.wanted.policyName()}
	case found.Match != rbac.Yes, held.Proves(standIns, op.wanted.dataAction()):
		return true, probed
	case allowsStandIns && refused != nil:
		return false, probed
	}
	return false, w.settling.Check(w.Limits(ctx), held.principal, need, found.Oldest)
}
