package recent_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/azsettle/azsettle/internal/recent"
)

func TestKeepsTheNewestAndForgetsTheOldest(t *testing.T) {
	m := recent.New[int, int](10, time.Hour)
	for i := range 95 {
		m.Put(i, i)
	}
	for key, want := range map[int]bool{94: true, 85: true, 74: false} {
		_, ok := m.Get(key)
		assert.Equal(t, want, ok, key)
	}
}

func TestForgetsAtItsAgeEvenWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := recent.New[string, int](10, time.Hour)
		m.Put("key", 1)
		time.Sleep(time.Hour - 1)
		assert.False(t, m.Add("key", 2))
		time.Sleep(time.Nanosecond)
		assert.True(t, m.Add("key", 3))
	})
}
