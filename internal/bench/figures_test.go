package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	figures   = flag.Bool("figures", false, "run every tool on every seed, print the tables and draw the chart")
	chartPath = flag.String("chart", "../../docs/extra-wait.svg", "where -figures draws the chart")
)

func TestFigures(t *testing.T) {
	if !*figures {
		t.Skip("needs -figures")
	}
	scores := map[string][]score{}
	for _, k := range slices.Concat(works, untargeted) {
		t.Run(k.name, func(t *testing.T) {
			s := k.measure(t, k.seeds, k.tools...)
			fmt.Printf("\n%d seeds. The informed client takes %s.\n\n%s\n", k.seeds, short(s[0].ideal), table(s))
			if scores[k.name] = s; k.quickSeeds > 0 {
				k.target.check(t, s)
			}
		})
	}
	if len(scores) < len(works) {
		return // -run has picked some
	}
	require.NoError(t, os.WriteFile(*chartPath, []byte(chart(scores)), 0o644))
}

// table is a work's scores in Markdown.
func table(scores []score) string {
	var b strings.Builder
	const row = "| %-39s | %10s | %8s | %8s | %6s | %6s |\n"
	fmt.Fprintf(&b, row, "Tool", "Extra wait", "95th", "Requests", "429s", "Failed")
	fmt.Fprintf(&b, row, "---", "--:", "--:", "--:", "--:", "--:")
	for _, s := range scores {
		mean, p95 := short(s.mean), short(s.p95)
		if s.failed == 1 {
			mean, p95 = "-", "-"
		}
		fmt.Fprintf(&b, row, s.tool.label(), mean, p95, fmt.Sprintf("%.1f", s.requests), fmt.Sprintf("%.0f", s.throttled), percent(s.failed))
	}
	return b.String()
}

func short(d time.Duration) string {
	if d >= 2*time.Minute {
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func percent(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }
