package refusal

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/azsettle/azsettle/internal/scope"
)

// IsRead reports whether method only reads.
func IsRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == ""
}

// IsPoll reports whether req asks after a long-running operation. Only the path's keywords
// count, because a resource may be named "operations".
func IsPoll(req *http.Request) bool {
	if !IsRead(req.Method) || scope.Nearest(req.URL.Path) == "" {
		return false
	}
	segments := strings.Split(strings.ToLower(strings.Trim(req.URL.Path, "/")), "/")
	for i := 2; i+1 < len(segments); i += 2 {
		if pollKeyword.MatchString(segments[i-2] + "/" + segments[i]) {
			return true
		}
	}
	return false
}

var (
	pollKeyword = regexp.MustCompile(`^(providers|locations)/\w*operations?$|operation(results?|status(es)?)$`)
	groupPoll   = regexp.MustCompile(`(?i)^/providers/Microsoft\.Management/operationResults/create/(?:.*/)?managementGroups/([^/]+)$`)
)

// PolledGroup returns the group whose creation req asks after, or none. Such a URL lies outside the group's scope.
func PolledGroup(req *http.Request) scope.Scope {
	if match := groupPoll.FindStringSubmatch(req.URL.Path); match != nil {
		return scope.Group(match[1])
	}
	return ""
}

// usesKey reports whether req is signed with a key, so that no role bears on it.
func usesKey(req *http.Request) bool {
	scheme, _, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	query := req.URL.Query()
	return strings.HasPrefix(scheme, "Shared") || scheme == "HMAC-SHA256" ||
		scheme == "" && query.Has("sig") && !query.Has("skoid") // skoid: signed on behalf of a principal
}

// DecodeRequest reads the JSON that req sent into v, and reports whether it could.
func DecodeRequest[T any](req *http.Request, v *T) bool {
	if req.GetBody == nil {
		return false
	}
	body, err := req.GetBody()
	if err != nil {
		return false
	}
	defer body.Close()
	return json.NewDecoder(io.LimitReader(body, MaxBody)).Decode(v) == nil
}

// requestedParent returns the parent that a PUT of a management group names: Root if it names none.
func requestedParent(req *http.Request) scope.Scope {
	var group struct {
		Properties struct {
			Details struct{ Parent struct{ ID string } }
		}
	}
	if req.Method != http.MethodPut || !scope.Nearest(req.URL.Path).IsGroup() || !DecodeRequest(req, &group) {
		return ""
	}
	if id := group.Properties.Details.Parent.ID; id != "" {
		return scope.Group(id)
	}
	return scope.Root
}
