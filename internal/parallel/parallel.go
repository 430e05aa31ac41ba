// Package parallel is where the library starts goroutines.
package parallel

import (
	"cmp"
	"context"
)

// Each calls f n times at once, and returns each call's error. If a call panics, Each cancels the others and panics with
// the same value, so that the caller can recover. It does not wait for them then: they may be stuck behind a lock that
// the panic left held.
func Each(ctx context.Context, n int, f func(ctx context.Context, i int) error) []error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs, panics := make([]error, n), make(chan any, n)
	for i := range n {
		go func() {
			defer func() { panics <- recover() }()
			errs[i] = f(ctx, i)
		}()
	}
	for range n {
		if value := <-panics; value != nil {
			panic(value)
		}
	}
	return errs
}

// All calls the functions at once, and returns the error of the first that failed, in the order given.
func All(ctx context.Context, functions ...func(context.Context) error) error {
	return cmp.Or(Each(ctx, len(functions), func(ctx context.Context, i int) error { return functions[i](ctx) })...)
}
