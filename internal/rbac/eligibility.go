package rbac

import (
	"context"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/scope"
)

// Eligible returns the name of a role that would allow the action if the principal activated it in PIM, or "".
func (r *Reader) Eligible(ctx context.Context, q Query) string {
	filter := "assignedTo('" + q.Principal + "')"
	if self, _ := r.Self(ctx); self.Object == q.Principal {
		filter = "asTarget()"
	}
	at := q.Scope.Container()
	rows, _, _ := r.eligibilities.get(ctx, listing{at.Key(), filter}, time.Now().Add(-time.Minute), nil, func() ([]assignment, error) {
		return nearest(at, func(at scope.Scope) ([]assignment, error) { return r.listEligible(ctx, at, filter) })
	})
	return r.evaluate(ctx, q, at, rows).Find(q.Action).Role
}

func (r *Reader) listEligible(ctx context.Context, at scope.Scope, filter string) ([]assignment, error) {
	c, err := armauthorization.NewRoleEligibilityScheduleInstancesClient(r.azure.Credential(), r.azure.ARMOptions())
	if err != nil {
		return nil, err
	}
	pager := c.NewListForScopePager(at.Path(), &armauthorization.RoleEligibilityScheduleInstancesClientListForScopeOptions{Filter: &filter})
	listed, err := send(r, func() ([]*armauthorization.RoleEligibilityScheduleInstance, error) {
		return client.Collect(ctx, pager, func(p armauthorization.RoleEligibilityScheduleInstancesClientListForScopeResponse) []*armauthorization.RoleEligibilityScheduleInstance {
			return p.Value
		})
	})
	var rows []assignment
	for _, row := range client.Values(listed) {
		p := client.Value(row.Properties)
		if a, err := newAssignment(p.RoleDefinitionID, p.PrincipalID, p.Scope); err == nil {
			rows = append(rows, a)
		}
	}
	return rows, err
}
