package client

import (
	"context"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

type bypassKey struct{}

// Bypass marks requests that a retrypolicy.Policy must not hold back.
func Bypass(ctx context.Context) context.Context { return context.WithValue(ctx, bypassKey{}, true) }

// Bypassed reports whether ctx comes from Bypass.
func Bypassed(ctx context.Context) bool { return ctx.Value(bypassKey{}) != nil }

// NoRetries turns off azcore's retries, for requests that the wait loop repeats anyway.
func NoRetries(ctx context.Context) context.Context {
	return policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1})
}

var capturing = policy.WithCaptureResponse(context.Background(), new(*http.Response))

// IsCaptureKey reports whether key is the one behind policy.WithCaptureResponse, which azcore does not export.
func IsCaptureKey(key any) bool { return capturing.Value(key) != nil }

// Uncaptured hides the caller's policy.WithCaptureResponse. Our requests overlap, and would race to fill it.
func Uncaptured(ctx context.Context) context.Context { return uncaptured{ctx} }

type uncaptured struct{ context.Context }

func (c uncaptured) Value(key any) any {
	if IsCaptureKey(key) {
		return nil
	}
	return c.Context.Value(key)
}
