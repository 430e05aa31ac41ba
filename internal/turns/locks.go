package turns

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Locks limits how many calls work on one thing at a time. It keeps nothing for a thing that nobody holds or wants. The
// zero value is ready for use.
type Locks struct {
	mu    sync.Mutex
	locks map[string]*lock
}

type lock struct {
	*semaphore.Weighted
	users int
}

// TryAcquire takes one of a thing's places if one is free, and returns what gives it back, or else nil.
func (l *Locks) TryAcquire(thing string, places int64) (release func()) {
	return l.acquire(thing, places, func(s *semaphore.Weighted) bool { return s.TryAcquire(1) })
}

// Acquire is TryAcquire, but waits for a place until ctx ends.
func (l *Locks) Acquire(ctx context.Context, thing string, places int64) (release func()) {
	return l.acquire(thing, places, func(s *semaphore.Weighted) bool { return s.Acquire(ctx, 1) == nil })
}

func (l *Locks) acquire(thing string, places int64, take func(*semaphore.Weighted) bool) func() {
	held := l.use(thing, places)
	if !take(held.Weighted) {
		l.leave(thing)
		return nil
	}
	return sync.OnceFunc(func() {
		held.Release(1)
		l.leave(thing)
	})
}

func (l *Locks) use(thing string, places int64) *lock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.locks == nil {
		l.locks = map[string]*lock{}
	}
	if l.locks[thing] == nil {
		l.locks[thing] = &lock{Weighted: semaphore.NewWeighted(places)}
	}
	l.locks[thing].users++
	return l.locks[thing]
}

func (l *Locks) leave(thing string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.locks[thing].users--
	if l.locks[thing].users == 0 {
		delete(l.locks, thing)
	}
}
