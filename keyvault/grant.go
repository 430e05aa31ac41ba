package keyvault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
	"github.com/google/uuid"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/wait"
	"github.com/azsettle/azsettle/waitfor"
)

// Assignment is a role for a principal on a vault.
type Assignment struct {
	// VaultID is the vault's resource ID.
	VaultID string
	// Role is one of this package's constants, or any role definition's GUID.
	Role Role
	// PrincipalID is an object ID, or waitfor.Caller. PrincipalType is optional: "ServicePrincipal", "User" or
	// "Group". Giving it lets Azure accept a new identity sooner.
	PrincipalID, PrincipalType string
}

// GrantResult is filled in as far as Grant got, even when it fails.
type GrantResult struct {
	waitfor.Result
	// AssignmentID is the assignment's resource ID, whoever made it.
	AssignmentID string
	// Created is false if the assignment was there already.
	Created bool
}

// Grant assigns the role, unless it is there already, and then waits for it. It is safe to repeat, and
// to run from two processes at once. The caller must be able to read the vault and to assign roles on it.
// On a vault that uses access policies, where a role would do nothing, it fails before assigning one.
//
// For the caller it waits as WaitForAccess does, for every operation that the role allows. Another
// principal's access cannot be probed, so it waits until the assignment is Limits.Settle old.
func Grant(ctx context.Context, cred azcore.TokenCredential, a Assignment, o *waitfor.Options) (result GrantResult, err error) {
	g, err := newGranting(cred, a, o)
	if err != nil {
		return GrantResult{}, err
	}
	ctx, end := g.Span(ctx, "keyvault.Grant")
	defer func() { end(err) }()
	began := time.Now()

	assigning, err := g.Run(ctx, wait.Call{Name: "keyvault.Grant", Try: g.assign})
	if err == nil {
		result.Result, err = g.await(waitfor.WithChange(ctx, string(g.vaultID), g.granted))
		assigning.Attempts-- // the last try of the assignment and the first of the wait are one
	}
	if gaveUp, ok := errors.AsType[*waitfor.Error](err); ok && g.assignmentID != "" {
		gaveUp.Accepted, gaveUp.Attempts = true, gaveUp.Attempts+assigning.Attempts
	}
	result.Waited, result.Attempts = time.Since(began), result.Attempts+assigning.Attempts
	g.TraceAttempts(ctx, result.Attempts)
	result.AssignmentID, result.Created = g.assignmentID, g.created
	return result, err
}

type granting struct {
	*wait.Engine
	assignments   *armauthorization.RoleAssignmentsClient
	vaultID       scope.Scope
	role          string
	principal     string
	principalType *armauthorization.PrincipalType

	vault        *vault
	definition   *rbac.Role // of a role for the caller, which tells what to probe
	conflict     error      // Azure has said that the assignment exists
	assignmentID string
	created      bool
	granted      time.Time
}

func newGranting(cred azcore.TokenCredential, a Assignment, o *waitfor.Options) (g *granting, err error) {
	g = &granting{}
	if g.vaultID, err = parseVaultID(a.VaultID); err != nil {
		return nil, err
	}
	if g.role, _ = scope.TrailingGUID(string(a.Role)); g.role == "" {
		return nil, fmt.Errorf("keyvault: the role %q is not a role definition's GUID", a.Role)
	}
	if g.principal, err = scope.Principal(a.PrincipalID, waitfor.Caller); err != nil {
		return nil, fmt.Errorf("keyvault: %w", err)
	}
	if given := strings.TrimSpace(a.PrincipalType); given != "" {
		types := armauthorization.PossiblePrincipalTypeValues()
		i := slices.IndexFunc(types, func(t armauthorization.PrincipalType) bool { return strings.EqualFold(string(t), given) })
		if i < 0 {
			return nil, fmt.Errorf("keyvault: the principal type %q is not one of %v", a.PrincipalType, types)
		}
		g.principalType = &types[i]
	}
	if g.Engine, err = newEngine(cred, o); err != nil {
		return nil, err
	}
	g.assignments, err = armauthorization.NewRoleAssignmentsClient("", g.Azure.Credential(), g.Azure.ARMOptions())
	return g, err
}

func (g *granting) assign(ctx context.Context) error {
	if g.vault == nil {
		if err := g.prepare(ctx); err != nil {
			return err
		}
	}
	// Looking first leaves an existing assignment as it is, with any condition or description.
	if err := g.findExisting(ctx); err != nil || g.assignmentID != "" {
		return err
	}
	if g.conflict == nil {
		// Processes that race choose the same name, so that they cannot make two.
		name := uuid.NewSHA1(uuid.NameSpaceURL, []byte(g.vaultID.Key()+"|"+g.role+"|"+g.principal))
		made, err := g.assignments.Create(ctx, g.vaultID.Path(), name.String(), armauthorization.RoleAssignmentCreateParameters{
			Properties: &armauthorization.RoleAssignmentProperties{
				PrincipalID: &g.principal, PrincipalType: g.principalType,
				RoleDefinitionID: new(string(g.vaultID.Subscription()) + "/providers/Microsoft.Authorization/roleDefinitions/" + g.role),
			},
		}, nil)
		if err == nil {
			g.note(made.RoleAssignment, true)
		}
		if !refusal.HasCode(err, "RoleAssignmentExists") {
			return err
		}
		g.conflict = err
	}
	if err := g.findExisting(ctx); err != nil || g.assignmentID != "" {
		return err
	}
	return &refusal.Refusal{Kind: refusal.Replication, Detail: "the assignment exists but is not listed", Err: g.conflict}
}

func (g *granting) prepare(ctx context.Context) error {
	self, err := g.Evidence.Self(ctx)
	if err != nil {
		return err
	}
	if g.principal = cmp.Or(g.principal, self.Object); g.principal == "" {
		return errors.New("keyvault: the credential's tokens do not name the caller, so give its object ID as PrincipalID")
	}

	record, err := readVault(ctx, g.Azure, g.vaultID)
	if err != nil {
		return err
	}
	if usesAccessPolicies(record) {
		return &refusal.Refusal{Kind: refusal.Unsupported, Needs: []refusal.Need{{Scope: string(g.vaultID)}},
			Detail: "the vault uses access policies and ignores roles; add an access policy, or enable RBAC authorization"}
	}
	v, err := newVault(g.Engine, client.Value(client.Value(record.Properties).VaultURI))
	if err != nil {
		return err
	}
	if g.principal == self.Object {
		if g.definition, err = g.readRole(ctx); err != nil {
			return err
		}
	}
	v.id, v.record, v.read = g.vaultID, record, time.Now()
	g.vault = v
	return nil
}

// readRole returns no role if its definition may not be read. Nothing can be probed then.
func (g *granting) readRole(ctx context.Context) (*rbac.Role, error) {
	if names, ok := builtIn[Role(g.role)]; ok {
		return roleWith(func(op operation, _ right) bool { return slices.Contains(names, op.name) }), nil
	}
	role, err := g.Evidence.Role(ctx, g.role, g.vaultID)
	switch {
	case refusal.Status(err) == http.StatusForbidden:
		return nil, nil
	case refusal.Status(err) == http.StatusNotFound:
		return nil, &refusal.Refusal{Kind: refusal.Replication, Detail: "role definition " + g.role, Err: err}
	case refusal.Transient(err):
		return nil, &refusal.Refusal{Kind: refusal.Unavailable, Err: err}
	}
	return role, err
}

func (g *granting) findExisting(ctx context.Context) error {
	rows, err := rbac.ListAssignments(ctx, g.Azure, g.vaultID, "principalId eq '"+g.principal+"'")
	if status := refusal.Status(err); g.conflict == nil && (status == http.StatusForbidden || status == http.StatusBadRequest) {
		return nil // the write will tell, and its refusal is the one to report
	}
	for _, row := range client.Values(rows) {
		p := client.Value(row.Properties)
		role, _ := scope.TrailingGUID(client.Value(p.RoleDefinitionID))
		principal, _ := scope.GUID(client.Value(p.PrincipalID))
		name, ok := scope.GUID(client.Value(row.Name))
		if !ok || role != g.role || principal != g.principal || !g.vaultID.Equal(scope.Nearest(client.Value(p.Scope))) {
			continue
		}
		// A list can show a deleted assignment for minutes.
		_, err := g.assignments.Get(ctx, g.vaultID.Path(), name, nil)
		if refusal.Status(err) == http.StatusNotFound && g.conflict == nil {
			continue
		}
		if err == nil || refusal.Status(err) == http.StatusNotFound {
			g.note(row, false)
			return nil
		}
		return err
	}
	return err
}

func (g *granting) note(a armauthorization.RoleAssignment, written bool) {
	p := client.Value(a.Properties)
	g.assignmentID, g.granted = client.Value(a.ID), rbac.Later(client.Value(p.CreatedOn), client.Value(p.UpdatedOn))
	if g.created = written; written || g.granted.IsZero() {
		g.granted = time.Now()
	}
}

// await waits for the assignment to be in force.
func (g *granting) await(ctx context.Context) (waitfor.Result, error) {
	var ops []operation
	if role := g.definition; role != nil {
		ops = slices.DeleteFunc(slices.Clone(operations), func(op operation) bool { return role.Allows(op.wanted.dataAction()) != rbac.Yes })
		g.vault.assigned = &rbac.Grant{Role: role, Oldest: g.granted, Newest: g.granted}
	}
	if len(ops) > 0 {
		return g.vault.await(ctx, "keyvault.Grant", ops, "")
	}
	var settling wait.Settling
	r, err := g.Run(ctx, wait.Call{Name: "keyvault.Grant", Try: func(ctx context.Context) error {
		return settling.Check(g.Limits(ctx), g.principal, refusal.Need{Scope: string(g.vaultID)}, g.granted)
	}})
	return waitfor.Result{Attempts: r.Attempts}, err
}
