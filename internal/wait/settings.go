package wait

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/azsettle/azsettle/internal/scope"
)

// Limits mirrors waitfor.Limits.
type Limits struct{ Pending, Unknown, Grace, Settle time.Duration }

const (
	defaultPending = 45 * time.Minute
	defaultSettle  = 5 * time.Minute
	shortGrace     = 20 * time.Second // for the caller's own requests
	longGrace      = 2 * time.Minute  // for explicit waits, and in a new management group
)

func (l Limits) over(base Limits) Limits {
	return Limits{cmp.Or(l.Pending, base.Pending), cmp.Or(l.Unknown, base.Unknown), cmp.Or(l.Grace, base.Grace), cmp.Or(l.Settle, base.Settle)}
}

// orDefault resolves one limit: zero is the default, and negative is no time at all.
func orDefault(limit, byDefault time.Duration) time.Duration { return max(0, cmp.Or(limit, byDefault)) }

// Limits returns the limits that hold for a call.
func (e *Engine) Limits(ctx context.Context) Limits { return settingsOf(ctx).limits.over(e.limits) }

// settings are what a context says about the waits under it.
type settings struct {
	limits       Limits
	changes      []change
	noWait       bool
	firstRefused time.Time
	start        *sharedStart
	err          error
}

// A change is one to access at a scope.
type change struct {
	scope scope.Scope
	at    time.Time
}

type settingsKey struct{}

func settingsOf(ctx context.Context) settings {
	s, _ := ctx.Value(settingsKey{}).(settings)
	return s
}

func with(ctx context.Context, edit func(*settings)) context.Context {
	s := settingsOf(ctx)
	edit(&s)
	return context.WithValue(ctx, settingsKey{}, s)
}

// WithLimits implements waitfor.WithLimits.
func WithLimits(ctx context.Context, l Limits) context.Context {
	return with(ctx, func(s *settings) { s.limits = l.over(s.limits) })
}

// WithChange implements waitfor.WithChange.
func WithChange(ctx context.Context, text string, at time.Time) context.Context {
	return with(ctx, func(s *settings) {
		changed, err := scope.Parse(text)
		if strings.TrimSpace(text) == string(scope.Root) {
			changed, err = scope.Root, nil
		}
		if err != nil {
			s.err = fmt.Errorf("waitfor.WithChange: %w", err)
		}
		s.changes = append(slices.Clip(s.changes), change{changed, earlier(at, time.Now())})
	})
}

// NoWait implements waitfor.NoWait.
func NoWait(ctx context.Context, firstRefused time.Time) context.Context {
	return with(ctx, func(s *settings) { s.noWait, s.firstRefused = true, firstRefused })
}

// sharedStart is the first refusal of any wait within one Retry, from which they all count.
type sharedStart struct {
	once sync.Once
	at   time.Time
}

func shareLimit(ctx context.Context, l Limits) context.Context {
	return with(ctx, func(s *settings) { s.limits, s.start = l, cmp.Or(s.start, &sharedStart{}) })
}

// first returns the time that the limits of a wait beginning now count from.
func (s settings) first() time.Time {
	now := time.Now()
	switch {
	case s.noWait && !s.firstRefused.IsZero():
		return earlier(s.firstRefused, now)
	case s.start != nil:
		s.start.once.Do(func() { s.start.at = now })
		return s.start.at
	}
	return now
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

type listenerKey struct{}

// WithListener returns a context whose responses are passed to listen by every Policy that they go through.
func WithListener(ctx context.Context, listen func(*http.Response)) context.Context {
	return context.WithValue(ctx, listenerKey{}, listen)
}
