package token

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/sync/semaphore"
)

// Renewable is a credential that can replace a token before it expires.
type Renewable interface {
	azcore.TokenCredential
	// Renew returns the token to use in place of refused, which is refused itself if there is no other.
	Renew(ctx context.Context, refused string) (string, error)
}

const (
	refreshMargin = 5 * time.Minute // as in azcore
	keptTokens    = 4               // clients go on sending a replaced token for a while
)

// Source caches a credential's tokens, which the command-line credentials do not do themselves.
// With a build function it also renews them.
type Source struct {
	build    func() (azcore.TokenCredential, error)
	interval time.Duration

	fetching   *semaphore.Weighted // guards the next three, and is held during requests
	credential azcore.TokenCredential
	generation int
	renewed    time.Time

	mu      sync.Mutex
	entries map[audience]entry
}

type audience struct {
	tenant, scopes string
	cae            bool
}

type entry struct {
	azcore.AccessToken
	request    policy.TokenRequestOptions
	generation int
	issued     []string
}

// NewSource returns a Source that starts with credential and calls build at most once in interval. build may be nil.
func NewSource(credential azcore.TokenCredential, build func() (azcore.TokenCredential, error), interval time.Duration) *Source {
	return &Source{
		build: build, interval: interval, credential: credential,
		fetching: semaphore.NewWeighted(1), entries: map[audience]entry{},
	}
}

func audienceOf(request policy.TokenRequestOptions) audience {
	return audience{request.TenantID, strings.Join(request.Scopes, " "), request.EnableCAE}
}

// GetToken implements azcore.TokenCredential.
func (s *Source) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if cached, fresh := s.cached(request); fresh {
		return cached, nil
	}
	if err := s.fetching.Acquire(ctx, 1); err != nil {
		return azcore.AccessToken{}, err
	}
	defer s.fetching.Release(1)
	cached, fresh := s.cached(request)
	if fresh {
		return cached, nil
	}
	fetched, err := s.fetch(ctx, s.credential, s.generation, request)
	if err != nil && request.Claims == "" && time.Now().Before(cached.ExpiresOn) {
		return cached, nil
	}
	return fetched, err
}

func (s *Source) cached(request policy.TokenRequestOptions) (t azcore.AccessToken, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t = s.entries[audienceOf(request)].AccessToken
	due := t.RefreshOn
	if due.IsZero() {
		due = t.ExpiresOn.Add(-refreshMargin)
	}
	return t, request.Claims == "" && time.Now().Before(due) && time.Now().Before(t.ExpiresOn)
}

func (s *Source) fetch(ctx context.Context, from azcore.TokenCredential, generation int, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	t, err := from.GetToken(ctx, request)
	if err != nil {
		return azcore.AccessToken{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	issued := s.entries[audienceOf(request)].issued
	if !slices.Contains(issued, t.Token) {
		issued = append(issued[max(0, len(issued)-keptTokens+1):], t.Token)
	}
	request.Claims, request.Scopes = "", slices.Clone(request.Scopes)
	s.entries[audienceOf(request)] = entry{t, request, generation, issued}
	return t, nil
}

// Renew implements Renewable. It leaves alone a token that it did not issue.
func (s *Source) Renew(ctx context.Context, refused string) (string, error) {
	if s.build == nil {
		return refused, nil
	}
	if err := s.fetching.Acquire(ctx, 1); err != nil {
		return refused, err
	}
	defer s.fetching.Release(1)

	e, ok := s.issuer(refused)
	if !ok {
		return refused, nil
	}
	if e.Token != refused {
		return e.Token, nil
	}
	credential, generation := s.credential, s.generation
	if s.renewed.IsZero() || time.Since(s.renewed) >= s.interval {
		s.renewed = time.Now()
		var err error
		if credential, err = Build(s.build); err != nil {
			return refused, err
		}
		generation++
	}
	if generation == e.generation {
		return refused, nil
	}
	t, err := s.fetch(ctx, credential, generation, e.request)
	if err != nil {
		return refused, err
	}
	// Only now does the old credential go: the new one may hold an assertion that has expired.
	s.credential, s.generation = credential, generation
	return t.Token, nil
}

func (s *Source) issuer(token string) (entry, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		if slices.Contains(e.issued, token) {
			return e, true
		}
	}
	return entry{}, false
}

// Build calls build, and makes an error of a missing credential.
func Build(build func() (azcore.TokenCredential, error)) (azcore.TokenCredential, error) {
	credential, err := build()
	if err == nil && credential == nil {
		err = errors.New("the build function returned no credential")
	}
	return credential, err
}
