package token

import (
	"hash/maphash"
	"math"
	"sync/atomic"

	"github.com/azsettle/azsettle/internal/recent"
)

// Seen knows the tokens that have gone by. It parses each once, and keeps none.
type Seen struct {
	seed   maphash.Seed
	claims *recent.Map[uint64, Claims]
	apps   *recent.Map[string, bool]
	some   atomic.Bool
}

// NewSeen returns a Seen that knows no token.
func NewSeen() *Seen {
	const size, forEver = 256, math.MaxInt64
	return &Seen{seed: maphash.MakeSeed(), claims: recent.New[uint64, Claims](size, forEver), apps: recent.New[string, bool](size, forEver)}
}

// Note remembers that a token's application has signed in, and returns its claims.
func (s *Seen) Note(token string) Claims {
	if token == "" {
		return Claims{}
	}
	return s.claims.Ensure(maphash.String(s.seed, token), func() Claims {
		claims := Parse(token)
		s.SignedIn(claims.App)
		return claims
	})
}

// SignedIn notes that an application has had a token. An empty ID is an unknown application's.
func (s *Seen) SignedIn(app string) {
	s.apps.Put(app, true)
	s.some.Store(true)
}

// HasSignedIn reports whether an application has had a token. Where either side does not name one, any counts.
func (s *Seen) HasSignedIn(app string) bool {
	if app == "" {
		return s.some.Load()
	}
	named, _ := s.apps.Get(app)
	unnamed, _ := s.apps.Get("")
	return named || unnamed
}
