package sim

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// A graphRow is an entity before $select and $filter are applied.
type graphRow struct {
	properties object
	kind       *directoryKind // nil for what is not a directory object
	typed      bool           // the collection holds several kinds, so the row states its own
}

// property finds a property in any letter case, and returns Graph's spelling of its name.
func (r graphRow) property(name string) (string, any) {
	for spelled, value := range r.properties {
		if strings.EqualFold(spelled, name) {
			return spelled, value
		}
	}
	return name, nil
}

// selected returns the properties that the request's $select asks for, or the default ones.
func (r graphRow) selected(c *call) object {
	body := object{}
	if names := c.query.Get("$select"); names != "" {
		for name := range strings.SplitSeq(names, ",") {
			spelled, value := r.property(strings.TrimSpace(name))
			body[spelled] = value
		}
	} else {
		for name, value := range r.properties {
			if r.kind == nil || r.kind.returnsByDefault(name) {
				body[name] = value
			}
		}
	}
	if r.typed {
		body["@odata.type"] = "#microsoft.graph." + r.kind.name
	}
	return body
}

func (a *Azure) graphContext(c *call, set string) string {
	return a.GraphURL() + "/" + c.segments[0] + "/$metadata#" + set
}

// graphEntity answers with one row of the named set.
func (a *Azure) graphEntity(c *call, status int, set string, row graphRow) reply {
	body := row.selected(c)
	body["@odata.context"] = a.graphContext(c, set+"/$entity")
	return jsonReply(status, body)
}

// graphClause matches "name eq 'value'". A quote inside the value is doubled.
const graphClause = `(\w+) eq '((?:[^']|'')*)'`

var (
	graphClauses    = regexp.MustCompile(graphClause)
	simulatedFilter = regexp.MustCompile(`^(` + graphClause + `( and ` + graphClause + `)*)?$`)
)

func (r graphRow) matches(filter string) bool {
	for _, m := range graphClauses.FindAllStringSubmatch(filter, -1) {
		_, value := r.property(m[1])
		text, ok := value.(string)
		if !ok || !strings.EqualFold(text, strings.ReplaceAll(m[2], "''", "'")) {
			return false
		}
	}
	return true
}

// graphList answers with one page of the rows that pass the request's $filter.
func (a *Azure) graphList(c *call, set string, rows []graphRow) reply {
	filter := c.query.Get("$filter")
	if !simulatedFilter.MatchString(filter) {
		return notSimulated(c)
	}
	body, values := object{"@odata.context": a.graphContext(c, set)}, []object{}
	start, _ := strconv.Atoi(c.query.Get("$skiptoken")) // none: the first page
	for i := max(start, 0); i < len(rows); i++ {
		if !rows[i].matches(filter) {
			continue
		}
		if len(values) == a.cfg.PageSize {
			query := maps.Clone(c.query)
			query.Set("$skiptoken", strconv.Itoa(i))
			body["@odata.nextLink"] = a.GraphURL() + c.path + "?" + query.Encode()
			break
		}
		values = append(values, rows[i].selected(c))
	}
	body["value"] = values
	return okReply(body)
}
