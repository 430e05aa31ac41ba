package sim

import (
	"slices"
	"time"
)

// A timeline is what reads show under one name, as things are created, updated, deleted and created again there.
// Unlike a history, it does not let an update reveal something whose creation the replica has not seen.
type timeline[T any] []lifetime[T]

// A lifetime runs from one creation to the next. Its last version is the zero value if it was deleted.
type lifetime[T any] struct {
	created  moment
	versions history[T]
}

// passed reports whether every replica has the change, so that what came before it can be forgotten.
func (m moment) passed() bool { return !m.last().After(time.Now()) }

func (t timeline[T]) withCreation(m moment, value T) timeline[T] {
	return append(t, lifetime[T]{m, history[T]{{value: value}}})
}

func (t timeline[T]) withUpdate(m moment, value T) timeline[T] {
	latest := &t[len(t)-1]
	if m.passed() {
		latest.versions = nil
	}
	latest.versions.set(m, value)
	return t
}

func (t timeline[T]) withDeletion(m moment) timeline[T] {
	if m.passed() {
		return nil
	}
	var gone T
	return t.withUpdate(m, gone)
}

// in returns what v shows, or the zero value.
func (t timeline[T]) in(v view) (value T) {
	for _, l := range slices.Backward(t) {
		if v.sees(l.created) {
			return l.versions.in(v)
		}
	}
	return value
}
