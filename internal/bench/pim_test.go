//go:build pim

package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/sim"
	"github.com/azsettle/azsettle/pim"
)

const (
	pimGroup = "91000000-0000-4000-8000-000000000001"
	pimRule  = "Expiration_EndUser_Assignment"
)

func init() {
	works = append(works, pimUpdate("A PIM update", false), pimUpdate("A PIM update after the policy's ID has changed", true))
}

var (
	pimClient = tool{name: "azsettle", ours: true, own: func(ctx context.Context, w *world) error {
		client, err := pim.NewClient(w.cred, &pim.ClientOptions{ClientOptions: w.ClientOptions(), OnEvent: quiet})
		if err == nil {
			_, err = client.Update(ctx, pim.GroupMember(pimGroup), func(s *pim.Settings) error {
				s.Activation.MaximumDuration = 3 * time.Hour
				return nil
			}, nil)
		}
		return err
	}}
	azuread = tool{name: "azuread", model: &schedule{first: 5 * time.Second, longest: 5 * time.Second, streak: 5}, limit: 5 * time.Minute}
)

// pimUpdate changes one rule of a group's policy. Nobody has measured how long PIM takes to show a write, so
// up to 2 s is a guess. The informed client only writes, so that lag counts as extra wait.
func pimUpdate(name string, stale bool) work {
	return work{
		name: name, tools: []tool{pimClient, azuread}, seeds: 200, quickSeeds: 20, target: target{extra: 5 * time.Second},
		config: func(r *rand.Rand) sim.Config {
			return sim.Config{PIM: sim.PIM{ReadLag: band{0, 2}.draw(r), ListLag: band{0, 2}.draw(r)}}
		},
		run: func(w *world, _ *rand.Rand) {
			w.AddPrincipal(sim.Principal{ID: pimGroup, Type: sim.SecurityGroup})
			stored := w.PIMPolicy(pimGroup, "member").ID
			if stale {
				w.ChangePIMID(pimGroup, "member")
			}
			w.start(func() error {
				if err := updatePIM(w, stored); err != nil {
					return err
				}
				if !strings.Contains(string(w.PIMPolicy(pimGroup, "member").Rules[pimRule]), `"PT3H"`) {
					return errors.New("the write was lost")
				}
				return nil
			})
		},
	}
}

// updatePIM is azuread's way, unless the tool has its own: see the policy listed, write to the stored ID, see it listed.
func updatePIM(w *world, stored string) error {
	if w.tool.own != nil {
		return w.call(nil)
	}
	graph, policies := w.pipelineFor(w.GraphURL()), w.GraphURL()+"/v1.0/policies/"
	write := func(id string) error {
		_, err := send(context.Background(), graph, http.MethodPatch, policies+"roleManagementPolicies/"+id+"/rules/"+pimRule,
			strings.Replace(string(w.PIMPolicy(pimGroup, "member").Rules[pimRule]), "PT8H", "PT3H", 1))
		return err
	}
	if w.tool.told {
		return write(w.PIMPolicy(pimGroup, "member").ID)
	}
	list := func(ctx context.Context) error {
		_, err := send(ctx, graph, http.MethodGet,
			policies+"roleManagementPolicyAssignments?$filter="+url.QueryEscape("scopeId eq '"+pimGroup+"' and scopeType eq 'Group'"), "")
		return err
	}
	if err := w.call(list); err != nil {
		return err
	}
	if err := write(stored); err != nil {
		return err
	}
	return w.call(list)
}
