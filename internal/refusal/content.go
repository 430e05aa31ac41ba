package refusal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"net/http"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/scope"
)

// Content is what a successful answer shows of a thing's age and state. Its times are on Azure's clock.
type Content struct {
	ID      string // in lower case; a vault item's ends with its version
	Created time.Time
	// Principal is that of an identity or a role assignment, or a directory object's own ID. It never changes.
	Principal string
	// Scalars are those of a Graph object.
	Scalars Scalars

	// A resource may have several version stamps, which differ a little and come and go with the API version.
	stamps [4]time.Time
}

// ContentOf reads a response's body, and leaves it for the caller. resp may be nil.
func ContentOf(resp *http.Response) Content {
	type dates struct{ CreatedOn, UpdatedOn string }
	var body struct {
		ID, CreatedDateTime string
		DeletedDate         int64
		Key                 struct{ KID string }
		Attributes          struct{ Created, Updated int64 }
		SystemData          struct{ CreatedAt, LastModifiedAt string }
		Properties          struct {
			dates
			Metadata    dates
			PrincipalID string
		}
	}
	DecodeResponse(resp, &body)
	p := body.Properties
	c := Content{ID: strings.ToLower(cmp.Or(body.ID, body.Key.KID)), stamps: [...]time.Time{
		parseTime(p.UpdatedOn),
		parseTime(cmp.Or(p.Metadata.UpdatedOn, p.Metadata.CreatedOn)), // null until the first update
		parseTime(body.SystemData.LastModifiedAt),
		unixTime(body.Attributes.Updated),
	}}
	c.Principal, _ = scope.GUID(p.PrincipalID)
	c.Created = unixTime(max(body.Attributes.Created, body.DeletedDate))
	for _, created := range []string{p.CreatedOn, p.Metadata.CreatedOn, body.SystemData.CreatedAt, body.CreatedDateTime} {
		c.Created = clock.Later(c.Created, parseTime(created))
	}
	if resp != nil && IsGraph(resp.Request) {
		c.Principal, _ = scope.GUID(body.ID)
		object, _ := readBody(resp, maxContent)
		c.Scalars, _ = ScalarsOf(object)
	}
	return c
}

// parseTime returns the zero time for anything but a timestamp. Services differ in the digits that they keep.
func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t.Truncate(time.Millisecond)
}

func unixTime(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

// Compare orders two contents by the first version stamp that both have, and reports whether there is one.
func (c Content) Compare(other Content) (order int, ok bool) {
	for i, stamp := range c.stamps {
		if !stamp.IsZero() && !other.stamps[i].IsZero() {
			return stamp.Compare(other.stamps[i]), true
		}
	}
	return 0, false
}

// Changed is the latest of the content's times, or zero.
func (c Content) Changed() time.Time {
	latest := c.Created
	for _, stamp := range c.stamps {
		latest = clock.Later(latest, stamp)
	}
	return latest
}

// Scalars are an object's strings, numbers and booleans by their names in lower case. The values are hashed, because
// they may be secrets.
type Scalars map[string]uint64

var scalarSeed = maphash.MakeSeed()

// ScalarsOf reads a JSON object. A null counts as the empty string, which Graph stores as one. notScalar names the
// properties that are null, lists or objects.
func ScalarsOf(object []byte) (scalars Scalars, notScalar []string) {
	var properties map[string]any
	_ = json.Unmarshal(object, &properties) // any other shape has none
	scalars = Scalars{}
	for name, value := range properties {
		if strings.Contains(name, "@") {
			continue // an annotation
		}
		name = strings.ToLower(name)
		switch value.(type) {
		case string, float64, bool:
			scalars[name] = maphash.String(scalarSeed, canonical(fmt.Sprint(value)))
		case nil:
			scalars[name] = maphash.String(scalarSeed, "")
			notScalar = append(notScalar, name)
		default:
			notScalar = append(notScalar, name)
		}
	}
	return scalars, notScalar
}

// canonical gives one spelling to the texts that Graph takes for the same.
func canonical(text string) string {
	text = strings.ToUpper(strings.TrimSpace(text))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC().Format(time.RFC3339)
		}
	}
	return text
}

// Differs reports whether a property that both have has another value in each.
func (s Scalars) Differs(other Scalars) bool {
	for name, value := range s {
		if shown, ok := other[name]; ok && shown != value {
			return true
		}
	}
	return false
}

// Delete removes the named properties.
func (s Scalars) Delete(names []string) {
	for _, name := range names {
		delete(s, name)
	}
}
