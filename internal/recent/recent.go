// Package recent holds a map that forgets, so that a long-lived client's memory stays bounded.
package recent

import (
	"sync"
	"time"
)

// Map keeps an entry for at least its age, unless more than its size are stored after it. It holds
// at most twice its size, and is safe for concurrent use.
type Map[K comparable, V any] struct {
	size int
	age  time.Duration

	mu         sync.Mutex
	young, old map[K]V
	rotated    time.Time
}

// New returns an empty Map.
func New[K comparable, V any](size int, age time.Duration) *Map[K, V] {
	return &Map[K, V]{size: size, age: age}
}

// Get returns the value stored for key.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.get(key)
}

// Put stores a value.
func (m *Map[K, V]) Put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, value)
}

// Ensure returns the value for key, storing create's if there is none. Either way the entry counts as new.
func (m *Map[K, V]) Ensure(key K, create func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.get(key)
	if !ok {
		value = create()
	}
	m.put(key, value)
	return value
}

// Delete forgets key.
func (m *Map[K, V]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.young, key)
	delete(m.old, key)
}

func (m *Map[K, V]) get(key K) (V, bool) {
	if value, ok := m.young[key]; ok {
		return value, true
	}
	value, ok := m.old[key]
	return value, ok
}

func (m *Map[K, V]) put(key K, value V) {
	if m.young == nil || len(m.young) >= m.size || time.Since(m.rotated) >= m.age {
		m.young, m.old, m.rotated = make(map[K]V, len(m.young)), m.young, time.Now()
	}
	m.young[key] = value
}
