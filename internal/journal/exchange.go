package journal

import (
	"net/http"
	"path"
	"strings"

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

// is reports whether the request does method to one resource.
func (x exchange) is(method string) bool { return x.id != "" && x.req.Method == method }

// updates reports whether the request is a PUT or a PATCH.
func (x exchange) updates() bool {
	return x.req.Method == http.MethodPut || x.req.Method == http.MethodPatch
}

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
