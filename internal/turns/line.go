package turns

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/azsettle/azsettle/internal/clock"
)

const (
	// paceFor is how long after its last 429 a Line keeps to its pace.
	paceFor = 5 * time.Minute
	// headroom keeps a pace under the rate that drew the 429.
	headroom = 0.9
)

// A Line paces the requests to a service whose limit is not published, and lets urgent ones go first. It holds nothing
// back until the service throttles. Without it a crowd would come back all at once, and draw the next Retry-After.
type Line struct {
	head *semaphore.Weighted // of the requests that are not urgent, so that only one of them has reserved a time

	mu        sync.Mutex
	pace      *rate.Limiter // nil until the first 429
	passed    []time.Time   // of the last second before a 429, or before now
	throttled time.Time
	resumes   time.Time // when its Retry-After ends; zero once the pace has been set for that
}

// NewLine returns a Line that has seen no 429.
func NewLine() *Line { return &Line{head: semaphore.NewWeighted(1)} }

// Wait returns when a request may be sent, or with the context's error.
func (l *Line) Wait(ctx context.Context, urgent bool) error {
	if l.currentPace() == nil {
		return nil
	}
	if !urgent {
		if err := l.head.Acquire(ctx, 1); err != nil {
			return err
		}
		defer l.head.Release(1)
	}
	pace := l.currentPace()
	if pace == nil {
		return nil
	}
	return clock.Sleep(ctx, time.Now().Add(pace.Reserve().Delay()))
}

// currentPace sets the pace once a pause has ended, when all the answers from before it are in.
func (l *Line) currentPace() *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case time.Since(l.throttled) > paceFor:
		l.pace = nil
	case l.resumes.IsZero():
	case time.Now().Before(l.resumes):
		return nil // nothing is sent in a pause, so it needs no pace
	default:
		perSecond := rate.Limit(len(l.passed)) * headroom
		if l.pace != nil {
			perSecond = min(perSecond, l.pace.Limit()/2)
		}
		l.pace = rate.NewLimiter(max(perSecond, 1), 1)
		l.resumes = time.Time{}
	}
	return l.pace
}

// Passed notes an answer that was no 429.
func (l *Line) Passed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.resumes.IsZero() {
		l.passed = slices.DeleteFunc(l.passed, func(t time.Time) bool { return time.Since(t) >= time.Second })
	}
	l.passed = append(l.passed, time.Now())
}

// Throttled notes a 429.
func (l *Line) Throttled(retryAfter time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.throttled = time.Now()
	l.resumes = clock.Later(l.resumes, l.throttled.Add(retryAfter))
}
