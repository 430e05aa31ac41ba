package client

import (
	"context"
	"reflect"
	"strings"
)

// Overlapping returns a context in which traced requests may overlap. All requests within one span note their URL in
// the same place, without a lock, unless that place is hidden. The span's error is then not cleared of their URLs.
func Overlapping(ctx context.Context) context.Context { return overlapping{ctx} }

type overlapping struct{ context.Context }

func (c overlapping) Value(key any) any {
	// azcore neither exports the key nor has a function that reveals it.
	if t := reflect.TypeOf(key); t != nil && strings.HasSuffix(t.PkgPath(), "/azcore/internal/sanitizer") {
		return nil
	}
	return c.Context.Value(key)
}
