package pim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// object is a JSON object whose fields stay as they were read until they are
// set. The SDKs' typed rules drop or alter what they do not know.
type object map[string]json.RawMessage

// field decodes o[name], giving the zero value for one that is absent or of
// another type, so that a value we do not model never blocks a read.
func field[T any](o object, name string) T {
	var value, zero T
	if json.Unmarshal(o[name], &value) != nil {
		return zero
	}
	return value
}

// jsonValue lists the types whose encoding cannot fail.
type jsonValue interface {
	bool | string | object
}

func set[T jsonValue](o object, name string, value T) {
	o[name], _ = json.Marshal(value)
}

// setList writes an empty list as [], since the service ignores a null.
func setList[T string | object](o object, name string, list []T) {
	o[name], _ = json.Marshal(append([]T{}, list...))
}

// decode reads a successful response. Unlike azcore it refuses an empty body,
// which would pass for an empty list and so for a policy that does not exist.
func decode[T any](resp *http.Response, into *T) error {
	body, err := runtime.Payload(resp)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), into); err != nil {
		return fmt.Errorf("the service's answer is not the expected JSON: %w", err)
	}
	return nil
}
