package pim_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/azsettle/azsettle/pim"
)

const day = 24 * time.Hour

func TestDurations(t *testing.T) {
	for _, tc := range []struct {
		in   string
		want time.Duration
		out  string
	}{
		{"PT8H", 8 * time.Hour, "PT8H"},
		{" pt90m\n", 90 * time.Minute, "PT1H30M"},
		{"PT24H", day, "P1D"},
		{"P2W", 14 * day, "P14D"},
		{"P6M", 180 * day, "P180D"},
		{"P1Y", 365 * day, "P365D"},
		{"P7DT1H", 7*day + time.Hour, "P7DT1H"},
		{"PT30S", 30 * time.Second, "PT30S"},
		{"PT1,05S", 1050 * time.Millisecond, "PT1.05S"},
		{"P0D", 0, "PT0S"},
		{"PT9223372036.854775807S", math.MaxInt64, "P106751DT23H47M16.854775807S"},
	} {
		d, err := pim.ParseDuration(tc.in)
		require.NoError(t, err)
		assert.Equal(t, tc.want, d, tc.in)
		assert.Equal(t, tc.out, pim.FormatDuration(d))
	}
	assert.Equal(t, "-P106751DT23H47M16.854775808S", pim.FormatDuration(math.MinInt64))
}

func TestBadDurations(t *testing.T) {
	for _, in := range []string{"", "P", "PT", "P1DT", "8h", "P8H", "PT1D", "PT1M1H", "PT1H1H", "-PT1H", "PT1.5H", "P1D x"} {
		_, err := pim.ParseDuration(in)
		assert.ErrorContains(t, err, "want ISO 8601", "%q", in)
	}
	for _, in := range []string{"P293Y", "P292Y12M", "PT9223372036.854775808S", "P99999999999999999999D"} {
		_, err := pim.ParseDuration(in)
		assert.ErrorContains(t, err, "292 years", in)
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("P1Y2M3W4DT5H6M7.8S", int64(14*day))
	f.Add("PT", int64(math.MaxInt64))
	f.Fuzz(func(t *testing.T, s string, n int64) {
		parsed, _ := pim.ParseDuration(s)
		for _, d := range []time.Duration{parsed, time.Duration(n & math.MaxInt64)} {
			text := pim.FormatDuration(d)
			require.Regexp(t, `^P(\d+D)?(T(\d+H)?(\d+M)?([\d.]+S)?)?$`, text)
			again, err := pim.ParseDuration(text)
			require.NoError(t, err)
			require.Equal(t, d, again)
		}
	})
}
