package journal

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/azsdk"
	"github.com/azsettle/azsettle/internal/refusal"
	"github.com/azsettle/azsettle/internal/scope"
	"github.com/azsettle/azsettle/internal/token"
)

// An exchange is a request with its response.
type exchange struct {
	journal *Journal
	who     token.Identity
	req     *http.Request
	resp    *http.Response // nil if the request only may have been applied
	path    string         // in lower case
	subject string         // what the request is for

	target     scope.Scope  // the scope that it lies in, in lower case
	id         scope.Scope  // the same as the request spells it, if its path is exactly that
	item       refusal.Item // in a vault
	collection string       // of the directory object that it lies in
}

func newExchange(j *Journal, who token.Identity, req *http.Request, resp *http.Response) exchange {
	x := exchange{journal: j, who: who, req: req, resp: resp, path: strings.ToLower(scope.Tidy(req.URL.Path))}
	x.target = scope.Nearest(x.path)
	if string(x.target) == x.path {
		x.id = scope.Scope(scope.Tidy(req.URL.Path))
	}
	switch {
	case x.target != "":
		x.subject = subjectOf(req, x.path) // which is in lower case already, and so not copied
	case refusal.IsGraph(req):
		x.subject, x.collection = graphSubject(x.path)
	default:
		x.subject, x.item = subjectOf(req, req.URL.Path), refusal.ItemOf(req, req.URL.Path)
	}
	return x
}

// resolved returns the exchange with the ID of a directory object in place of its other name.
func (x exchange) resolved() exchange {
	x.subject = x.journal.resolve(x.who, x.subject)
	return x
}

// Observe learns from a response, whose Request must be set. If that is a successful read, and contradicts a write which
// was within its limit at the given time, Observe returns it as a refusal. It reads no body that no write concerns.
func (j *Journal) Observe(who token.Identity, resp *http.Response, since time.Time) *refusal.Refusal {
	x := newExchange(j, who, resp.Request, resp).resolved()
	read := refusal.IsRead(x.req.Method)
	if x.target == "" {
		j.honour(who, Hosted, scope.HostName(x.req.URL.Host))
	}
	switch {
	case read && x.observePoll():
	case read && resp.StatusCode == http.StatusNotFound:
		x.observeMissing()
	case resp.StatusCode == http.StatusConflict && refusal.HasCode(refusal.AsError(resp), "RoleAssignmentExists"):
		x.resp = nil // somebody has made it, perhaps just now
		assigned(x)
	case resp.StatusCode >= http.StatusMultipleChoices:
	case read:
		x.observeSuccess()
		return x.observeRead(since)
	default:
		x.observeSuccess()
		x.record()
	}
	return nil
}

// observeSuccess notes that the route works, and that the containers around the request exist.
func (x exchange) observeSuccess() {
	x.journal.Succeeded(x.route())
	if x.target == "" {
		return
	}
	top := string(cmp.Or(x.target.Subscription(), x.target.Container()))
	x.journal.honour(x.who, NewScope, top)
	x.journal.honour(x.who, Created, top)
	if container := x.target.Container(); container != x.target {
		x.journal.honour(x.who, Created, string(container))
	}
}

func (x exchange) observeRead(since time.Time) *refusal.Refusal {
	if outdated := x.outdated(since); outdated != nil {
		return outdated
	}
	x.journal.honour(x.who, Created, x.subject)
	if object := objectOf(x.subject); object != "" {
		x.journal.honour(x.who, Created, object)
	}
	x.journal.honour(x.who, Updated, x.subject)
	x.observeDecision()
	return nil
}

// ObserveUnsure learns from a write that may have been applied although it did not succeed.
func (j *Journal) ObserveUnsure(who token.Identity, req *http.Request) {
	newExchange(j, who, req, nil).resolved().record()
}

func (x exchange) record() {
	for _, row := range effects {
		if row.record != nil {
			row.record(x)
		}
	}
}

// is reports whether the request does method to one resource.
func (x exchange) is(method string) bool { return x.id != "" && x.req.Method == method }

// isChild reports whether the request is for one child resource in a collection, which is in lower case.
func (x exchange) isChild(collection string) bool {
	return x.id != "" && path.Base(parentOf(x.path)) == collection
}

// hasEffects reports whether the request is for a service whose writes are filed.
func (x exchange) hasEffects() bool { return x.id != "" || x.subject != x.path }

// isPoll looks for the word first, because IsPoll allocates and every successful GET comes here.
func (x exchange) isPoll() bool {
	return strings.Contains(x.subject, "operation") && refusal.IsPoll(x.req)
}

func (x exchange) status() int {
	if x.resp == nil {
		return 0
	}
	return x.resp.StatusCode
}

func (x exchange) add(subject string, w Write) {
	w.Unsure = x.resp == nil
	x.journal.add(x.who, subject, w)
}

// observeMissing notes that a deletion shows. If it is somebody else's, of what the program created, the next PUT is a
// creation again.
func (x exchange) observeMissing() {
	x.journal.honour(x.who, Removed, thingOf(x.subject))
	if created, found := x.journal.Latest(x.who, Created, x.subject, kept); found && !created.Unsure && longAgo(created.honoured) {
		x.undoOnly(created.ID)
	}
}

// undo undoes the writes of an ID, and of all within it. If the request only may have been applied, what may still be
// there goes on explaining refusals, but a 404 for it may be true.
func (x exchange) undo(id string) {
	if x.resp == nil {
		x.journal.amendWithin(x.who, Created, id, honour)
		return
	}
	x.add(id, Write{Effect: Deleted, ID: id})
	x.journal.end(x.who, Created, id) // for good: there is room for more creations than deletions
}

// undoOnly undoes the writes of one ID, and leaves those within it.
func (x exchange) undoOnly(id string) {
	x.add(id, Write{Effect: Deleted, ID: id, alone: true})
}

// onBody decodes a poll's JSON: now if it is in memory, or else as the caller finishes reading it.
func onBody[T any](resp *http.Response, use func(T)) {
	decode := func(body []byte) {
		var value T
		if json.Unmarshal(refusal.Unzipped(resp.Header, body, refusal.MaxBody), &value) == nil { // any other shape tells us nothing
			use(value)
		}
	}
	if body, ok := azsdk.Downloaded(resp); ok {
		decode(body)
	} else if resp.Body != nil {
		resp.Body = &teeBody{ReadCloser: resp.Body, use: decode}
	}
}

// A teeBody keeps a copy of what the caller reads.
type teeBody struct {
	io.ReadCloser
	copied []byte
	use    func([]byte) // nil once called
}

func (t *teeBody) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	if t.use == nil || len(t.copied) >= refusal.MaxBody {
		return n, err
	}
	t.copied = append(t.copied, p[:n]...)
	// A JSON decoder stops at the last brace, and may never read as far as EOF.
	if err != nil || n > 0 && p[n-1] == '}' && json.Valid(t.copied) {
		t.use(t.copied)
		t.use, t.copied = nil, nil
	}
	return n, err
}
