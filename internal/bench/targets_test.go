package bench

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTargets(t *testing.T) {
	for _, k := range works {
		t.Run(k.name, func(t *testing.T) {
			tools := slices.DeleteFunc(slices.Clone(k.tools), func(t tool) bool {
				return !t.ours && (k.target.ofAzapi == 0 || t.name != azapi.name)
			})
			scores := k.measure(t, k.quickSeeds, tools...)
			t.Log("\n" + table(scores))
			k.target.check(t, scores)
		})
	}
}

// check holds each of our scores to the target. None may fail or be throttled.
func (want target) check(t *testing.T, scores []score) {
	for _, s := range scores {
		if !s.tool.ours {
			continue
		}
		assert.NoError(t, s.err, s.tool.name)
		assert.Zero(t, s.throttled, "%s: 429s", s.tool.name)
		atMost := func(what string, got, bound float64) {
			if bound > 0 {
				assert.LessOrEqual(t, got, bound, "%s: %s", s.tool.name, what)
			}
		}
		atMost("seconds of extra wait", s.mean.Seconds(), want.extra.Seconds())
		atMost("slowdown", s.mean.Seconds()/s.ideal.Seconds(), want.slowdown)
		atMost("requests", s.requests, want.requests)
		if want.ofAzapi > 0 {
			atMost("share of azapi's requests", s.requests/scoreOf(scores, azapi).requests, want.ofAzapi)
		}
	}
}

func scoreOf(scores []score, t tool) score {
	return scores[slices.IndexFunc(scores, func(s score) bool { return s.tool.name == t.name })]
}
