// Command pimpolicy shows a stored PIM policy ID breaking, and package pim finishing in the same race.
//
// It creates two security groups and deletes them afterwards. By default it uses a simulated Azure.
// With -live it uses the tenant that azidentity signs in to, which needs Entra ID P2 or Governance and the Graph
// permissions Group.ReadWrite.All, RoleManagementPolicy.ReadWrite.AzureADGroup and
// PrivilegedEligibilitySchedule.ReadWrite.AzureADGroup.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/azsettle/azsettle/pim"
	"github.com/azsettle/azsettle/waitfor"
	"github.com/azsettle/azsettle/waitfor/waitfortest"
)

func main() {
	live := flag.Bool("live", false, "use a real tenant in public Azure")
	user := flag.String("user", "", "with -live, the object ID of the user to make eligible in the new groups")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *live, *user)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "pimpolicy:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, live bool, user string) (err error) {
	var cred azcore.TokenCredential
	var options azcore.ClientOptions
	switch {
	case live != (user != ""):
		return errors.New("-live and -user go together")
	case live:
		fmt.Fprintf(out, "Live: this creates two groups named %s, makes %s eligible in them, and deletes them.\n", groupName, user)
		if cred, err = azidentity.NewDefaultAzureCredential(nil); err != nil {
			return err
		}
	default:
		fmt.Fprintln(out, "Simulated Azure, in which PIM learns of a new group after 2 s.")
		azure := waitfortest.New(&waitfortest.Options{Lags: waitfortest.Lags{PIMGroup: 2 * time.Second}})
		cred, options = azure.Credential(), azure.ClientOptions()
		user = azure.AddPrincipal(waitfortest.Principal{Type: waitfortest.User})
	}

	client, err := pim.NewClient(cred, &pim.ClientOptions{
		ClientOptions: options,
		OnEvent:       func(_ context.Context, e waitfor.Event) { fmt.Fprintln(out, "   ", e) },
	})
	if err != nil {
		return err
	}
	d := &demo{out: out, pim: client, graph: newGraph(cred, options), user: user}
	return errors.Join(d.withNewGroup(ctx, d.storeAnID), d.withNewGroup(ctx, d.holdARef))
}

type demo struct {
	out   io.Writer
	pim   *pim.Client
	graph graph
	user  string
}

func (d *demo) withNewGroup(ctx context.Context, use func(ctx context.Context, group string) error) error {
	group, err := d.graph.createGroup(ctx)
	if err != nil {
		return err
	}
	// The group is deleted even after an interrupt.
	return errors.Join(use(ctx, group), d.graph.deleteGroup(context.WithoutCancel(ctx), group))
}

// storeAnID does what other tools do: resolve the policy ID once, and use it from then on.
func (d *demo) storeAnID(ctx context.Context, group string) error {
	fmt.Fprintln(d.out, "\n1. A tool that stores the policy ID")
	policy, err := d.pim.Get(ctx, pim.GroupMember(group), &pim.GetOptions{WaitForNew: true})
	if err != nil {
		return err
	}
	stored := policy.ID
	fmt.Fprintln(d.out, "  stores", stored)
	if err := d.race(ctx, group); err != nil {
		return err
	}

	err = d.graph.readPolicy(ctx, stored)
	if refused, ok := errors.AsType[*azcore.ResponseError](err); ok && refused.StatusCode == http.StatusNotFound {
		fmt.Fprintln(d.out, "  broken: the stored ID now gets 404", refused.ErrorCode)
	} else if err != nil {
		return err
	} else {
		fmt.Fprintln(d.out, "  the stored ID still works, this time")
	}

	ref, err := pim.ParsePolicyID(stored, "member")
	if err != nil {
		return err
	}
	if policy, err = d.pim.Get(ctx, ref, nil); err != nil {
		return err
	}
	fmt.Fprintln(d.out, "  healed: ParsePolicyID and Get find", policy.ID)
	return nil
}

// holdARef updates a policy while the same race goes on.
func (d *demo) holdARef(ctx context.Context, group string) error {
	fmt.Fprintln(d.out, "\n2. pim.Client.Update on another new group")
	policy, err := d.pim.Update(ctx, pim.GroupMember(group), func(s *pim.Settings) error {
		s.Activation.MaximumDuration = 2 * time.Hour
		s.Activation.RequireMFA = true
		return d.race(ctx, group) // the worst moment: after the read, before the write
	}, nil)
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "  done: activation lasts at most %v, MFA required: %t\n", policy.Activation.MaximumDuration, policy.Activation.RequireMFA)
	fmt.Fprintln(d.out, "  stores", policy.Ref)
	return nil
}

// race stands for the rest of a deployment, whose schedule requests onboard the group and so change its policy IDs.
func (d *demo) race(ctx context.Context, group string) error {
	fmt.Fprintln(d.out, "  meanwhile, a user is made eligible as member and as owner")
	return errors.Join(d.graph.makeEligible(ctx, group, "member", d.user), d.graph.makeEligible(ctx, group, "owner", d.user))
}
