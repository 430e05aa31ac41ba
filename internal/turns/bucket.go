package turns

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/token"
)

// A Bucket names requests that Azure throttles together.
type Bucket struct {
	Who          token.Identity
	Limit        Limit
	Subscription string // empty for the tenant's
	Host         string // of a service other than Resource Manager
}

// A Limit is the size of a bucket and what it gains a second. The zero Limit is none.
type Limit struct {
	size      int
	perSecond rate.Limit
}

// Resource Manager's buckets. It has not said how fast that of management groups refills; a minute is assumed.
var (
	Reads  = Limit{250, 25}
	Writes = Limit{200, 10}
	Groups = Limit{60, 1}
)

// A bucket hands out the turns of the causes that share a Bucket. It reserves nothing ahead, so a call that leaves has
// nothing to give back.
type bucket struct {
	all           *rate.Limiter // a little under Azure's, for the backlog that a success releases
	likelyRefused *rate.Limiter // for tries that will probably be refused, which leave room for the program's other work
	direct        *rate.Limiter // for requests without a turn. Not all are counted, so that they cannot starve the turns.
	ownTurns      *rate.Limiter // for the calls that get turns of their own

	causes   map[string]*cause
	rotation rotation[*cause]
	pauses   map[string]time.Time // by cause, from Retry-After
	nextSlot time.Time            // for a call that does not wait here

	waiting int
	timer   *time.Timer // nil unless somebody is waiting
	wakeAt  time.Time
	wake    func() // dispatches, under the Scheduler's lock
}

func newBucket(l Limit) *bucket {
	return &bucket{
		all: l.share(0.95, l.size*95/100), likelyRefused: l.share(0.75, 20), direct: l.share(0.85, l.size), ownTurns: rate.NewLimiter(1, 4),
		causes: map[string]*cause{}, pauses: map[string]time.Time{},
	}
}

func (l Limit) share(part rate.Limit, burst int) *rate.Limiter {
	if l == (Limit{}) {
		return rate.NewLimiter(rate.Inf, 1)
	}
	return rate.NewLimiter(part*l.perSecond, burst)
}

// room is when each limiter next has a token.
type room struct{ all, likelyRefused time.Time }

func (b *bucket) room(now time.Time) room {
	return room{nextToken(b.all, now), nextToken(b.likelyRefused, now)}
}

func nextToken(l *rate.Limiter, now time.Time) time.Time {
	missing := 1 - l.TokensAt(now)
	if missing <= 0 || l.Limit() == rate.Inf {
		return now
	}
	return now.Add(time.Duration(missing/float64(l.Limit())*float64(time.Second)) + 1) // rounded up
}

// due is when a cause with a waiting call may have its next turn.
func (b *bucket) due(c *cause, r room) time.Time {
	at := clock.Later(b.pauses[c.Name], r.all)
	if c.urgent > 0 {
		return at
	}
	if !c.passing {
		at = clock.Later(at, r.likelyRefused)
	}
	return clock.Later(at, c.next)
}

// dispatch hands out every turn that is due, and sets the timer for the next.
func (b *bucket) dispatch() {
	now := time.Now()
	r := b.room(now)
	isDue := func(c *cause) bool { return c.waiting > 0 && !b.due(c, r).After(now) }
	for c, found := b.rotation.next(isDue); found; c, found = b.rotation.next(isDue) {
		b.charge(c, now)
		b.rotation.served(c.place)
		c.giveTurn(now)
		r = b.room(now)
	}
	b.stopTimer()
	for _, c := range b.causes {
		if c.waiting > 0 {
			b.wakeBy(b.due(c, r))
		}
	}
}

func (b *bucket) charge(c *cause, now time.Time) {
	if !c.Prepaid {
		b.all.AllowN(now, 1)
	}
	if c.urgent == 0 && !c.passing {
		b.likelyRefused.AllowN(now, 1)
	}
}

// reconsider is called when a cause's next turn may have come closer.
func (b *bucket) reconsider(c *cause) {
	if c.waiting == 0 {
		return
	}
	now := time.Now()
	if due := b.due(c, b.room(now)); due.After(now) {
		b.wakeBy(due)
	} else {
		b.dispatch()
	}
}

func (b *bucket) wakeBy(at time.Time) {
	if b.timer == nil || at.Before(b.wakeAt) {
		b.stopTimer()
		b.timer = time.AfterFunc(time.Until(at), b.wake)
		b.wakeAt = at
	}
}

func (b *bucket) stopTimer() {
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
}
