package reliability

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var runMutants = flag.Bool("mutants", false, "break the library in each way, and expect the quick set of seeds to notice")

// A mutant is one edit to the library that breaks one guarantee.
type mutant struct{ name, breaks, file, old, new string }

var mutants = []mutant{
	{"no look before a denial", trueDenial, "internal/wait/loop.go", "case !w.freshAt.Before(w.judgement.limit):", "case true:"},
	{"unreadable evidence denies", trueDenial, "internal/wait/weigh.go", "found.Match == rbac.No && evidence.Complete", "found.Match == rbac.No"},
	{"a refused probe passes", trueSuccess, "waitfor/reads.go", `"ResourceGroupNotFound", `, `"AuthorizationFailed", "ResourceGroupNotFound", `},
	{"a grant needs no settling", trueSuccess, "internal/wait/probe.go", "if !time.Now().Before(until) {", "if true {"},
	{"a write is repeated after a fault", writeOnce, "internal/wait/answer.go", "w.refusal != nil && w.call.ReadOnly && refusal.Transient(err)", "w.refusal != nil && refusal.Transient(err)"},
	{"Accepted is lost", saysWritten, "internal/wait/report.go", "Accepted: w.accepted, ", ""},
	{"limits are doubled", inTime, "internal/wait/limits.go", "start.Add(orDefault(w.limits.Unknown,", "start.Add(2 * orDefault(w.limits.Unknown,"},
	{"a probe may outlast the limit", inTime, "internal/wait/limits.go", "overtime = 15 * time.Second", "overtime = time.Hour"},
	{"a look ignores cancellation", inTime, "internal/wait/look.go", "return context.WithDeadline(ctx, deadline)", "return context.WithDeadline(context.WithoutCancel(ctx), deadline)"},
	{"the loop ignores Retry-After", backsOff, "internal/wait/answer.go", "w.turns.refused(w.seat, refusal.RetryAfter(err))\n\treturn true", "w.turns.refused(w.seat, 0)\n\treturn true"},
	{"evidence ignores Retry-After", backsOff, "internal/client/gate.go", "g.pause(l, refusal.RetryAfterOf(resp))", "g.pause(l, 0*refusal.RetryAfterOf(resp))"},
	{"a body stays open", noLeak, "internal/refusal/response.go", "rest), resp.Body}", "rest), http.NoBody}"},
	{"a timer is not stopped", noLeak, "internal/wait/look.go", "defer cancel()", "_ = cancel"},
	{"a goroutine is not awaited", noLeak, "internal/wait/confirm.go", "probes.Wait()", "go func() { time.Sleep(time.Hour); probes.Wait() }(); probes.Wait()"},
	{"it never denies", progress, "internal/wait/weigh.go", "found.Match == rbac.No && evidence.Complete", "false"},
}

// Without -mutants this checks only that each edit still fits. With it, the compiler gets the edited file as an
// overlay, so the work tree does not change.
func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			path := must(filepath.Abs(filepath.Join("..", "..", m.file)))
			source := strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
			require.Equal(t, 1, strings.Count(source, m.old), "%s must hold %q once", m.file, m.old)
			if !*runMutants {
				return
			}
			edited, overlay := filepath.Join(t.TempDir(), "edited.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(edited, []byte(strings.Replace(source, m.old, m.new, 1)), 0o600))
			require.NoError(t, os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": map[string]string{path: edited}})), 0o600))

			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-timeout=2m", "-run=^TestSimulation$", ".").CombinedOutput()
			caught := regexp.MustCompile(`-seed \d+ .*` + m.breaks + `: .*`).Find(output)
			require.NotNil(t, caught, "not caught as %q:\n%s", m.breaks, output)
			t.Logf("%.160s", caught)
		})
	}
}
