package rbac

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/recent"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/token"
)

// Microsoft.Authorization has been seen to throttle at 120 requests a minute.
const (
	budgetPerSecond = 2
	budgetBurst     = 100
)

var errBudget = errors.New("too many reads of evidence just now")

// Reader reads evidence with one credential. Callers that ask for the same thing share one request.
type Reader struct {
	azure  *client.Azure
	budget *rate.Limiter
	self   atomic.Pointer[token.Identity]

	mu    sync.Mutex
	stamp time.Time

	assignments   *shared[listing, []assignment]
	eligibilities *shared[listing, []assignment]
	roles         *shared[string, *Role]
	names         *shared[string, bool]
	ancestors     *shared[string, []string]
}

// NewReader returns a Reader.
func NewReader(azure *client.Azure) *Reader {
	r := &Reader{azure: azure, budget: rate.NewLimiter(budgetPerSecond, budgetBurst)}
	r.assignments = newShared[listing, []assignment](r, 512)
	r.eligibilities = newShared[listing, []assignment](r, 64)
	r.roles = newShared[string, *Role](r, 2048)
	r.names = newShared[string, bool](r, 512)
	r.ancestors = newShared[string, []string](r, 512)
	return r
}

// Now returns a time after that of every read so far and before that of every later one, even
// where the clock is too coarse to tell them apart.
func (r *Reader) Now() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stamp = Later(time.Now(), r.stamp.Add(1))
	return r.stamp
}

// Self returns whom the credential stands for. It is empty if its tokens are not JWTs.
func (r *Reader) Self(ctx context.Context) (token.Identity, error) {
	if self := r.self.Load(); self != nil {
		return *self, nil
	}
	t, err := r.azure.ARMToken(ctx)
	if err != nil {
		return token.Identity{}, err
	}
	self := token.Parse(t).Identity
	r.self.Store(&self)
	return self, nil
}

// send makes a read if the budget has room for it.
func send[T any](r *Reader, read func() (T, error)) (value T, err error) {
	if !r.budget.Allow() {
		return value, errBudget
	}
	return read()
}

// shared keeps the last answer to each question.
type shared[K comparable, V any] struct {
	now   func() time.Time
	cells *recent.Map[K, *cell[V]]
}

type cell[V any] struct {
	lock  *semaphore.Weighted
	value V
	err   error
	read  time.Time
}

func newShared[K comparable, V any](r *Reader, size int) *shared[K, V] {
	return &shared[K, V]{r.Now, recent.New[K, *cell[V]](size, time.Hour)}
}

// faultAge is how long a failure that may pass answers for everybody.
const faultAge = 3 * time.Second

// get returns an answer that was asked for at or after since, or that keep still accepts. keep may be nil.
func (s *shared[K, V]) get(ctx context.Context, key K, since time.Time, keep func(V, time.Duration) bool, load func() (V, error)) (value V, read time.Time, err error) {
	c := s.cells.Ensure(key, func() *cell[V] { return &cell[V]{lock: semaphore.NewWeighted(1)} })
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return value, time.Now(), err
	}
	defer c.lock.Release(1)

	age := time.Since(c.read)
	usable := !c.read.Before(since) && (!refusal.Transient(c.err) || age < faultAge) ||
		c.err == nil && keep != nil && keep(c.value, age)
	if !c.read.IsZero() && usable {
		return c.value, c.read, c.err
	}
	read = s.now()
	value, err = load()
	// One caller's cancellation is no answer for the others.
	if err == nil || ctx.Err() == nil && !errors.Is(err, errBudget) {
		c.value, c.err, c.read = value, err, read
	}
	return value, read, err
}
