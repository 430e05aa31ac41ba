package wait

import (
	"container/heap"
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/recent"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/token"
)

const (
	shortestPause = time.Second
	longestPause  = 9 * time.Second
	crowdPause    = 3 * time.Second      // the longest pause of a large crowd
	stagger       = 5 * time.Millisecond // between the calls that a success wakes
)

// A bucket keeps turns within one of Resource Manager's token buckets, so that waiting never empties it.
type bucket struct {
	all      *rate.Limiter // a little under the real one, for the backlog that a success releases
	doubtful *rate.Limiter // for tries that will probably be refused, which leave room for the caller's other work
}

// Resource Manager holds 250 reads and 200 writes, and refills 25 and 10 a second.
func newBucket(write bool) *bucket {
	if write {
		return &bucket{all: rate.NewLimiter(9.5, 190), doubtful: rate.NewLimiter(7, 20)}
	}
	return &bucket{all: rate.NewLimiter(24, 240), doubtful: rate.NewLimiter(20, 20)}
}

// pause is the time between tries for so many calls, the newest of which has waited so long.
// Its jitter comes from the clock, so that a run in virtual time can be repeated.
func pause(waited time.Duration, calls int, salt uint64) time.Duration {
	longest := max(crowdPause.Seconds(), longestPause.Seconds()/math.Pow(float64(calls), 0.25))
	seconds := min(max(math.Sqrt(waited.Seconds())/2, shortestPause.Seconds()), longest)
	jitter := 0.8 + 0.4*rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), salt)).Float64()
	return time.Duration(seconds * jitter * float64(time.Second))
}

// causeKey says which calls are held back by the same thing.
type causeKey struct {
	who                      token.Identity
	kind                     refusal.Kind
	principal, action, place string
}

// bucketKey names one of Resource Manager's token buckets. It is zero for other services.
type bucketKey struct {
	who          token.Identity
	subscription string // or the tenant's root
	write        bool
}

// turns lets the calls of each cause try one at a time. It has no goroutine: the call at the head of a
// queue keeps the time, and leaves the queue before it tries, so that one that hangs stalls nobody.
type turns struct {
	mu      sync.Mutex
	causes  map[causeKey]*cause
	tickets uint64
	buckets *recent.Map[bucketKey, *bucket]
	logged  *recent.Map[causeKey, time.Time]
}

type cause struct {
	key    causeKey
	bucket *bucket // or nil
	calls  int
	queue  queue

	newest      time.Time // when the newest call joined
	next        time.Time // the next turn
	pausedUntil time.Time // from a Retry-After
	reserved    bool      // the next turn has its place in the bucket
	woken       int       // turns that follow a success without a pause
	passing     bool      // the last answer was no refusal
}

// A seat is one call's place in a cause.
type seat struct {
	cause   *cause
	ticket  uint64 // the lowest, which has gone longest without a try, is next
	index   int    // in the queue
	woken   bool   // its last turn followed another's success
	charged bool   // its last try was charged to the bucket
	nudge   chan struct{}
}

func newTurns() *turns {
	return &turns{
		causes:  map[causeKey]*cause{},
		buckets: recent.New[bucketKey, *bucket](1024, time.Hour),
		logged:  recent.New[causeKey, time.Time](4096, logEvery),
	}
}

// join seats a call that has waited since first and was last refused at refused.
func (t *turns) join(key causeKey, in bucketKey, first, refused time.Time) *seat {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.causes[key]
	t.tickets++
	next := refused.Add(pause(refused.Sub(first), 1, t.tickets))
	if c == nil {
		c = &cause{key: key, next: next}
		if in.subscription != "" {
			c.bucket = t.buckets.Ensure(in, func() *bucket { return newBucket(in.write) })
		}
		t.causes[key] = c
	}
	if c.calls++; !c.reserved {
		c.next = earlier(c.next, next)
	}
	c.newest = rbac.Later(c.newest, first)
	c.nudge()
	return &seat{cause: c, ticket: t.tickets, nudge: make(chan struct{}, 1)}
}

func (t *turns) leave(s *seat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.cause.calls--; s.cause.calls == 0 {
		delete(t.causes, s.cause.key)
	}
}

// await reports whether the call's turn came before until, and before ctx ended.
func (t *turns) await(ctx context.Context, s *seat, until time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := s.cause
	heap.Push(&c.queue, s)
	defer func() {
		heap.Remove(&c.queue, s.index)
		c.nudge()
	}()
	for ctx.Err() == nil && time.Now().Before(until) {
		wake := until
		if c.queue[0] == s {
			if c.take(s) {
				return true
			}
			wake = earlier(wake, rbac.Later(c.next, c.pausedUntil))
		}
		t.mu.Unlock()
		sleep(ctx, wake, s.nudge)
		t.mu.Lock()
	}
	return false
}

// take gives s the turn if it is due.
func (c *cause) take(s *seat) bool {
	now := time.Now()
	if now.Before(c.next) || now.Before(c.pausedUntil) {
		return false
	}
	if delay := c.throttle(); delay > 0 {
		c.next, c.reserved = now.Add(delay), true
		return false
	}
	s.woken, s.charged = c.woken > 0, true
	c.reserved, c.woken = false, max(0, c.woken-1)
	if c.next = now.Add(stagger); c.woken == 0 {
		c.next = now.Add(pause(now.Sub(c.newest), c.calls, s.ticket))
	}
	return true
}

// throttle charges a turn to the bucket, or returns how long it has to wait for that.
func (c *cause) throttle() time.Duration {
	if c.bucket == nil {
		return 0
	}
	if !c.reserved && !c.passing {
		if delay := c.bucket.doubtful.Reserve().Delay(); delay > 0 {
			return delay
		}
	}
	// No reservation here: a success brings the next turn forward, and would jump it.
	if all := c.bucket.all; !all.Allow() {
		return time.Duration(float64(time.Second) / float64(all.Limit()))
	}
	return 0
}

// refused sends the call to the back, and keeps the whole cause away for retryAfter.
func (t *turns) refused(s *seat, retryAfter time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := s.cause
	if c.bucket != nil && !s.charged {
		c.bucket.all.Allow() // a first or last try, made out of turn
	}
	t.tickets++
	s.ticket, s.charged, c.passing = t.tickets, false, false
	c.pausedUntil = rbac.Later(c.pausedUntil, time.Now().Add(retryAfter))
	if c.calls == 1 { // a slow try does not use up its own pause
		c.next, c.woken = time.Now().Add(pause(time.Since(c.newest), 1, s.ticket)), 0
	}
}

// passed wakes the other calls. A call that was itself woken adds one turn only, or calls that are
// refused for reasons of their own would be woken by every success.
func (t *turns) passed(s *seat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := s.cause
	if c.woken++; !s.woken || c.woken >= c.calls {
		c.woken = c.calls - 1
	}
	c.passing, c.next = true, earlier(c.next, time.Now().Add(stagger))
	c.nudge()
}

// draining reports whether the cause has ended, and its calls only queue to be sent.
func (t *turns) draining(s *seat) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return s.cause.passing
}

func (t *turns) pausedUntil(s *seat) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return s.cause.pausedUntil
}

// mayLog allows one line a minute for each cause.
func (t *turns) mayLog(s *seat) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at, ok := t.logged.Get(s.cause.key); ok && time.Since(at) < logEvery {
		return false
	}
	t.logged.Put(s.cause.key, time.Now())
	return true
}

// nudge makes the head of the queue look at the time again.
func (c *cause) nudge() {
	if len(c.queue) > 0 {
		select {
		case c.queue[0].nudge <- struct{}{}:
		default:
		}
	}
}

func sleep(ctx context.Context, until time.Time, nudge <-chan struct{}) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-nudge:
	case <-ctx.Done():
	}
}

// queue implements heap.Interface.
type queue []*seat

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].ticket < q[j].ticket }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *queue) Push(x any) {
	s := x.(*seat)
	s.index, *q = len(*q), append(*q, s)
}

func (q *queue) Pop() any {
	s := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return s
}
