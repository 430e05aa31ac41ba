package wait

import (
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/internal/recent"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/token"
)

const (
	visibleWithin = 5 * time.Minute // how long a 404 is doubted after a creation
	deniedFor     = time.Minute     // how long a denial saves the same refusal its grace period
	remembered    = 2 * time.Hour
	maxGrants     = 4096
)

// memory is what an Engine has seen, bounded in size and age. Each sort of write has a store of its own,
// so that a flood of ordinary ones does not push out those that change access.
type memory struct {
	seed     maphash.Seed
	tokens   *recent.Map[uint64, token.Claims]
	apps     *recent.Map[string, bool] // that have signed in
	written  *recent.Map[uint64, write]
	polls    *recent.Map[uint64, operation]
	births   *recent.Map[uint64, *birth]
	roles    *recent.Map[uint64, *rbac.Role]
	denials  *recent.Map[uint64, denial]
	sighted  *recent.Map[uint64, time.Time] // when a grant was last listed
	signedIn atomic.Bool

	mu     sync.Mutex
	grants []grant // oldest first
}

// A write is the last thing that happened to a resource ID.
type write struct {
	at      time.Time
	created bool // by a PUT or POST; otherwise patched
	deleted bool
}

// An operation is an accepted write that is still being polled.
type operation struct {
	who    token.Identity
	target scope.Scope
}

// A birth is a management group or subscription that is new, or newly moved.
type birth struct {
	change
	readable atomic.Pointer[time.Time]
}

// A grant is a role assignment, or without a role an access policy.
type grant struct {
	change
	writer          token.Identity
	id              scope.Scope
	principal, role string
}

type denial struct {
	at    time.Time
	grace time.Duration
}

func newMemory() *memory {
	return &memory{
		seed:    maphash.MakeSeed(),
		tokens:  recent.New[uint64, token.Claims](256, remembered),
		apps:    recent.New[string, bool](256, 24*time.Hour),
		written: recent.New[uint64, write](12_000, remembered),
		polls:   recent.New[uint64, operation](2048, remembered),
		births:  recent.New[uint64, *birth](4096, remembered),
		roles:   recent.New[uint64, *rbac.Role](128, remembered),
		denials: recent.New[uint64, denial](1024, deniedFor),
		sighted: recent.New[uint64, time.Time](1024, vanishedFor),
	}
}

// key stands for an identity and some IDs in any letter case, in eight bytes.
func (m *memory) key(who token.Identity, ids ...string) uint64 {
	text := append(append(append(make([]byte, 0, 512), who.Tenant...), 0), who.Object...) // on the stack: every write needs a key
	for _, id := range ids {
		text = scope.Scope(id).AppendKey(append(text, 0))
	}
	return maphash.Bytes(m.seed, text)
}

// claims reads the token that req carries. Each token is parsed once, and none is kept.
func (m *memory) claims(req *http.Request) token.Claims {
	bearer := token.Bearer(req)
	if bearer == "" {
		return token.Claims{}
	}
	key := maphash.String(m.seed, bearer)
	claims, ok := m.tokens.Get(key)
	if !ok {
		claims = token.Parse(bearer)
		m.tokens.Put(key, claims)
		m.apps.Put(claims.App, true)
		m.signedIn.Store(true)
	}
	return claims
}

// hasSignedIn reports whether an application has had a token. Where either side does not name one, any counts.
func (m *memory) hasSignedIn(app string) bool {
	named, _ := m.apps.Get(app)
	unnamed, _ := m.apps.Get("")
	return named || unnamed || app == "" && m.signedIn.Load()
}

// current returns the write to an ID, unless it or something around it has been deleted since.
func (m *memory) current(who token.Identity, id string) (write, bool) {
	last, ok := m.written.Get(m.key(who, id))
	return last, ok && !last.deleted && !m.deletedSince(who, scope.Nearest(id).Parent(), last.at)
}

func (m *memory) deletedSince(who token.Identity, id scope.Scope, since time.Time) bool {
	for ; id != ""; id = id.Parent() {
		if last, _ := m.written.Get(m.key(who, string(id))); last.deleted && !last.at.Before(since) {
			return true
		}
	}
	return false
}

// createdAt returns when the thing that a 404 is about was created, if that was just now.
func (m *memory) createdAt(who token.Identity, r *refusal.Refusal) time.Time {
	id := r.Needs[0].Scope
	if id == "" && r.Request != nil {
		id = directoryObject(r.Request)
	}
	if last, ok := m.current(who, id); ok && id != "" && last.created && time.Since(last.at) <= visibleWithin {
		return last.at
	}
	return time.Time{}
}

// readsBack reports whether req reads a write that was accepted, or asks after one.
func (m *memory) readsBack(who token.Identity, req *http.Request) bool {
	if !refusal.IsRead(req.Method) {
		return false
	}
	_, polled := m.polls.Get(m.pollKey(req.URL.Path))
	_, written := m.current(who, strings.TrimRight(req.URL.Path, "/"))
	_, created := m.current(who, directoryObject(req))
	return polled || written || created
}

func (m *memory) pollKey(path string) uint64 { return maphash.String(m.seed, path) }

func (m *memory) birth(who token.Identity, s scope.Scope) *birth {
	born, _ := m.births.Get(m.key(who, string(s)))
	return born
}

func (m *memory) noteBirth(who token.Identity, s scope.Scope) {
	m.births.Put(m.key(who, string(s)), &birth{change: change{s, time.Now()}})
}

func (m *memory) noteGrant(g grant) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.grants) == maxGrants {
		m.grants = slices.Delete(m.grants, 0, maxGrants/4)
	}
	m.grants = append(m.grants, g)
}

// grantsTo returns a principal's recent grants that still stand, newest first.
func (m *memory) grantsTo(tenant, principal string, within time.Duration) []grant {
	m.mu.Lock()
	var found []grant
	for _, g := range slices.Backward(m.grants) {
		if g.principal == principal && g.writer.Tenant == tenant && time.Since(g.at) < within {
			found = append(found, g)
		}
	}
	m.mu.Unlock()
	return slices.DeleteFunc(found, func(g grant) bool { return m.deletedSince(g.writer, g.id, g.at) })
}

func (m *memory) writtenRole(who token.Identity, id string) *rbac.Role {
	role, _ := m.roles.Get(m.key(who, id))
	return role
}

// overlayRoles replaces each definition that was read with the one we wrote, if that is newer: reads lag too.
func (m *memory) overlayRoles(who token.Identity, e *rbac.Evidence) {
	for i, g := range e.Grants {
		if role := m.writtenRole(who, g.Role.ID); role != nil && role.UpdatedOn.After(g.Role.UpdatedOn) {
			e.Grants[i].Role = role
		}
	}
}

// noteSighting remembers that a list showed a grant, for the calls whose own lists come from a replica that lacks it.
func (m *memory) noteSighting(who token.Identity, q rbac.Query, granted scope.Scope, read time.Time) {
	if container := q.Scope.Container(); granted.IsGroup() || granted.Contains(container) {
		q.Scope = container
	}
	m.sighted.Put(m.key(who, q.Principal, q.Action.Name, string(q.Scope)), read)
}

func (m *memory) wasSighted(who token.Identity, q rbac.Query) bool {
	return slices.ContainsFunc([]scope.Scope{q.Scope, q.Scope.Container()}, func(at scope.Scope) bool {
		read, ok := m.sighted.Get(m.key(who, q.Principal, q.Action.Name, string(at)))
		return ok && time.Since(read) < vanishedFor
	})
}

// noteDenial remembers a denial that has sat out a grace period.
func (m *memory) noteDenial(who token.Identity, principal string, need refusal.Need, grace time.Duration) {
	if grace > 0 {
		m.denials.Put(m.key(who, principal, need.Action, need.Scope), denial{time.Now(), grace})
	}
}

// wasDenied reports whether the same need had been denied, after as long a grace period, just before it was refused again.
func (m *memory) wasDenied(who token.Identity, principal string, need refusal.Need, grace time.Duration, refused time.Time) bool {
	d, ok := m.denials.Get(m.key(who, principal, need.Action, need.Scope))
	return ok && d.grace >= grace && !refused.Before(d.at) && refused.Sub(d.at) < deniedFor
}
