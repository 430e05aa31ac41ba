package journal

import (
	"hash/maphash"
	"net/http"
	"time"

	"github.com/azsettle/azsettle/internal/client"
	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/token"
)

// A Route is one identity's requests of one kind: the same method, for the same type of resource, in the same resource
// group, vault or account. Azure honours a change on each route in its own time.
type Route uint64

// RouteOf returns a request's route.
func RouteOf(who token.Identity, req *http.Request) Route {
	return newExchange(nil, who, req, nil).route()
}

func (x exchange) route() Route {
	return NamedRoute(x.who, x.req.Method, client.Host(x.req.URL), string(x.target.Container()), scope.Shape(x.subject))
}

// NamedRoute returns the route of a call that is not one request, such as an explicit wait.
func NamedRoute(who token.Identity, names ...string) Route {
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, who)
	for _, name := range names {
		maphash.WriteComparable(&h, name)
	}
	return Route(h.Sum64())
}

// A success is what has got through on a route.
type success struct {
	first time.Time // since the last change of access
	after uint64    // that change's serial
	last  time.Time
}

// Succeeded notes that a call on a route got through.
func (j *Journal) Succeeded(route Route) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s, found := j.successes.Get(route)
	s.last = time.Now()
	if !found || s.after != j.lastChange.serial {
		s.first, s.after = s.last, j.lastChange.serial
	}
	j.successes.Put(route, s)
}

// SucceededSince reports whether a call on a route has got through at or after a time.
func (j *Journal) SucceededSince(route Route, t time.Time) bool {
	s, found := j.successes.Get(route)
	return found && !s.last.Before(t)
}

// ChangedSince reports whether a write at or after a time has changed anybody's access.
func (j *Journal) ChangedSince(t time.Time) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.lastChange.At.Before(t)
}

// honour notes that Azure has shown the writes on a subject to exist.
func (j *Journal) honour(who token.Identity, e Effect, subject string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	writes := j.filed(who, e, subject)
	for i := len(writes) - 1; i >= 0 && writes[i].honoured.IsZero(); i-- {
		writes[i].honoured = time.Now()
	}
}

// honouredFor returns when Azure was first seen to honour a write in the way that an answer denies, or zero. One
// success shows that a thing exists. That access has changed, it shows only for its own route.
func (j *Journal) honouredFor(a Answer, w *Write) time.Time {
	if !effects[w.Effect].changesAccess || a.Refusal.Reason == reason.GroupNotFound {
		return w.honoured
	}
	if s, found := j.successes.Get(a.Route); found && s.after >= w.serial {
		return s.first
	}
	return time.Time{}
}
