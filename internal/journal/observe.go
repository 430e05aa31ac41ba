package journal

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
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
	subject string         // what the request is for
	target  scope.Scope    // the scope that it lies in, in lower case
	id      scope.Scope    // the same as the request spells it, if its path is exactly that
}

func newExchange(j *Journal, who token.Identity, req *http.Request, resp *http.Response) exchange {
	x := exchange{journal: j, who: who, req: req, resp: resp, subject: subjectOf(req)}
	x.target = scope.Nearest(x.subject)
	if string(x.target) == x.subject {
		x.id = scope.Scope(scope.Tidy(req.URL.Path))
	}
	return x
}

// Observe learns from a response. It reads no stream. resp.Request must be set.
func (j *Journal) Observe(who token.Identity, resp *http.Response) {
	x := newExchange(j, who, resp.Request, resp)
	read := refusal.IsRead(x.req.Method)
	if read && x.observePoll() {
		return
	}
	if read && resp.StatusCode == http.StatusNotFound {
		x.observeMissing()
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return
	}
	j.Succeeded(x.route())
	// A success within a management group or subscription shows that it exists.
	if top := string(cmp.Or(x.target.Subscription(), x.target.Container())); top != "" {
		j.honour(who, NewScope, top)
		j.honour(who, Created, top)
	}
	if read {
		j.honour(who, Created, x.subject)
		j.honour(who, Updated, x.subject)
	} else {
		x.record()
	}
}

// ObserveUnsure learns from a write that may have been applied although it did not succeed.
func (j *Journal) ObserveUnsure(who token.Identity, req *http.Request) {
	newExchange(j, who, req, nil).record()
}

func (x exchange) record() {
	for _, row := range effects {
		row.record(x)
	}
}

// is reports whether the request does method to one resource.
func (x exchange) is(method string) bool { return x.id != "" && x.req.Method == method }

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

// create files a creation. One that is known to change nothing, or that may not have happened, is given no more time
// than replicas need to agree.
func (x exchange) create(id scope.Scope) {
	w := Write{Effect: Created, ID: scope.Scope(id.Key())}
	if x.resp == nil || x.existed(id) {
		w.honoured = time.Now()
	}
	x.add(string(w.ID), w)
}

// existed reports whether what a successful write has written is known to have been there before.
func (x exchange) existed(id scope.Scope) bool {
	if x.status() == http.StatusCreated {
		return false
	}
	if x.is(http.MethodPut) && id.IsGroup() && x.status() == http.StatusOK {
		return true // a new management group gets 202
	}
	earlier, found := x.journal.Latest(x.who, Created, id.Key(), kept)
	return found && !earlier.Unsure && !earlier.honoured.IsZero()
}

// observeMissing notes that somebody else has deleted what the program created, so that the next PUT is a creation again.
func (x exchange) observeMissing() {
	if created, found := x.journal.Latest(x.who, Created, x.subject, kept); found && longAgo(created.honoured) {
		x.undoOnly(created.ID)
	}
}

func (x exchange) undo(id scope.Scope) {
	if x.resp != nil { // what may still be there goes on explaining refusals
		x.add(id.Key(), Write{Effect: Deleted, ID: id})
	}
}

// undoOnly undoes the writes of one ID, and leaves those within it.
func (x exchange) undoOnly(id scope.Scope) {
	x.add(id.Key(), Write{Effect: Deleted, ID: id, alone: true})
}

func (x exchange) addScope(id, at scope.Scope) {
	x.add(at.Key(), Write{Effect: NewScope, ID: id, Scope: at})
}

// subjectOf returns what a request is for, in lower case: a directory object's ID, or else the path.
func subjectOf(req *http.Request) string {
	if isDirectory(req) {
		if id, ok := scope.TrailingGUID(req.URL.Path); ok {
			return id
		}
	}
	return strings.ToLower(scope.Tidy(req.URL.Path))
}

func isDirectory(req *http.Request) bool {
	return strings.HasPrefix(req.URL.Path, "/v1.0/") || strings.HasPrefix(req.URL.Path, "/beta/")
}

func pollPaths(resp *http.Response) []string {
	var paths []string
	for _, header := range []string{"Location", "Azure-Asyncoperation"} {
		for _, link := range resp.Header[header] {
			if poll, err := url.Parse(link); err == nil && poll.Path != "" {
				paths = append(paths, subjectOf(&http.Request{URL: poll}))
			}
		}
	}
	return paths
}

// onBody decodes a successful response's JSON: now if it is in memory, or else as the caller finishes reading it.
func onBody[T any](resp *http.Response, use func(T)) {
	decode := func(body []byte) {
		var value T
		if json.Unmarshal(body, &value) == nil { // any other shape tells us nothing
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
