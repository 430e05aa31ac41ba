package recent_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/azsettle/azsettle/internal/recent"
)

func TestKeepsTheNewestAndForgetsTheOldest(t *testing.T) {
	m := recent.New[int, int](10, time.Hour)
	for i := range 95 {
		m.Put(i, i)
	}
	m.Delete(89)
	for key, want := range map[int]bool{94: true, 85: true, 89: false, 74: false} {
		_, ok := m.Get(key)
		assert.Equal(t, want, ok, key)
	}
}
