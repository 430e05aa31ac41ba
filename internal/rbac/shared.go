package rbac

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/parallel"
	"github.com/azsettle/azsettle/internal/recent"
	"github.com/azsettle/azsettle/internal/refusal"
)

const (
	// If only one replica in three knows of a change, fifteen reads all miss it once in 400 times.
	confirmingReads = 15
	readsAtOnce     = 5
	// lately is how long one replica's sighting of a grant or a group outweighs the reads that lack it.
	lately = time.Minute
	// faultAge is how long a failure that may pass answers for everybody.
	faultAge = 3 * time.Second
)

const errBusy = refusal.Fault("too many reads of evidence just now")

// Freshness says which shared reads will do.
type Freshness struct {
	// MaxAge is the age of the oldest. With zero, a read must begin after it is asked for.
	MaxAge time.Duration
	// ConfirmSince, if set, asks for several reads that began at or after it, because replicas disagree.
	ConfirmSince time.Time
	// Optional lets a crowd go without lists that few calls can share, or make do with old ones.
	Optional bool
}

// A Stamp says how fresh an answer is.
type Stamp struct {
	// Began is when its last read began. Fresh means that this was after the answer was asked for.
	Began time.Time
	Fresh bool
	// ConfirmedSince is the latest ConfirmSince that the answer meets.
	ConfirmedSince time.Time
}

// timeless is the stamp of what does not change.
func timeless() Stamp {
	never := time.Now().Add(time.Hour)
	return Stamp{Began: never, Fresh: true, ConfirmedSince: never}
}

// With returns the stamp of an answer that rests on others too.
func (s Stamp) With(others ...Stamp) Stamp {
	for _, o := range others {
		s = Stamp{clock.Earlier(s.Began, o.Began), s.Fresh && o.Fresh, clock.Earlier(s.ConfirmedSince, o.ConfirmedSince)}
	}
	return s
}

// shared keeps the answer to each question of one kind.
type shared[V any] struct {
	questions *recent.Map[key, *question[V]]
	merge     func(earlier, later V) V // nil: the later read replaces the earlier
}

func newShared[V any](size int, merge func(earlier, later V) V) *shared[V] {
	return &shared[V]{recent.New[key, *question[V]](size, time.Hour), merge}
}

type question[V any] struct {
	reading *semaphore.Weighted
	pace    *rate.Limiter // of confirming reads. Microsoft.Authorization has been seen to throttle at 120 a minute.
	rounds  atomic.Uint64 // of reads that have begun. Unlike a clock, it orders what happens in the same instant.
	last    atomic.Pointer[answer[V]]
}

type answer[V any] struct {
	value V     // of the reads that succeeded
	err   error // if the last round failed
	round uint64
	began time.Time
	reads [confirmingReads]time.Time // when the last that succeeded began, oldest first
}

// lacks returns how many more reads the answer needs. asked is the last round that began before the caller asked.
func (a *answer[V]) lacks(want Freshness, asked uint64) int {
	maxAge := want.MaxAge
	if refusal.Transient(a.err) {
		maxAge = min(maxAge, faultAge)
	}
	current := a.round > asked || a.round > 0 && time.Since(a.began) < maxAge
	switch {
	case !current:
		return 1
	case a.err != nil:
		return 0
	}
	if i := slices.IndexFunc(a.reads[:], func(began time.Time) bool { return !began.Before(want.ConfirmSince) }); i >= 0 {
		return i
	}
	return confirmingReads
}

// get returns an answer that is fresh enough, or else the last one with an error.
func (s *shared[V]) get(ctx context.Context, k key, want Freshness, read func(context.Context) (V, error)) (V, Stamp, error) {
	q := s.questions.Ensure(k, func() *question[V] {
		q := &question[V]{reading: semaphore.NewWeighted(1), pace: rate.NewLimiter(2, 100)}
		q.last.Store(&answer[V]{})
		return q
	})
	asked := q.rounds.Load()
	var err error
	if q.last.Load().lacks(want, asked) > 0 {
		err = s.refresh(ctx, q, want, asked, read)
	}
	a := q.last.Load()
	return a.value, Stamp{Began: a.began, Fresh: a.round > asked, ConfirmedSince: a.reads[0]}, cmp.Or(err, a.err)
}

// refresh reads for as long as the answer lacks reads. Those that others made meanwhile count too.
func (s *shared[V]) refresh(ctx context.Context, q *question[V], want Freshness, asked uint64, read func(context.Context) (V, error)) error {
	if err := q.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer q.reading.Release(1)
	for {
		n := min(q.last.Load().lacks(want, asked), readsAtOnce)
		if n == 0 {
			return nil
		}
		if !want.ConfirmSince.IsZero() && q.pace.WaitN(ctx, n) != nil {
			return errBusy
		}
		next := s.readRound(ctx, q, n, read)
		// One caller's cancellation is no answer for the others, and nor is a failure of its own credential.
		if next.err != nil && ctx.Err() != nil || client.IsCallersFailure(next.err) {
			return next.err
		}
		q.last.Store(&next)
	}
}

// readRound makes n reads at once. It fails only if they all do.
func (s *shared[V]) readRound(ctx context.Context, q *question[V], n int, read func(context.Context) (V, error)) answer[V] {
	next := *q.last.Load()
	next.round = q.rounds.Add(1)
	next.began = time.Now()
	values := make([]V, n)
	errs := parallel.Each(ctx, n, func(ctx context.Context, i int) (err error) {
		values[i], err = read(ctx)
		return err
	})
	next.err = errs[0]
	for i, value := range values {
		if errs[i] != nil {
			continue
		}
		if s.merge != nil {
			value = s.merge(next.value, value)
		}
		next.value, next.err = value, nil
		next.reads = [confirmingReads]time.Time(append(next.reads[1:], next.began))
	}
	return next
}
