package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/azsettle/azsettle/waitfor"
)

// Printable replaces whatever could steer a terminal or start a new line.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsPrint(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return unicode.ReplacementChar
	}, s)
}

// Explain is err's text, with the SDK's dump of a whole response cut down to its status, code and message.
func Explain(err error) string {
	refused, ok := errors.AsType[*azcore.ResponseError](err)
	if _, weighed := errors.AsType[*waitfor.Error](err); weighed || !ok || refused.RawResponse == nil {
		return err.Error()
	}
	brief := strings.TrimSpace(fmt.Sprintf("%d %s", refused.StatusCode, refused.ErrorCode))
	var body struct{ Error struct{ Message string } }
	if payload, _ := runtime.Payload(refused.RawResponse); json.Unmarshal(payload, &body) == nil && body.Error.Message != "" {
		brief += ": " + body.Error.Message
	}
	return strings.Replace(err.Error(), refused.Error(), brief, 1)
}

// wrap breaks a line at spaces and indents the continuations. A long word, such as an ID, stays whole for copying.
func wrap(line string, width int) string {
	if width <= 0 || utf8.RuneCountInString(line) <= width {
		return line
	}
	text := strings.TrimLeft(line, " ")
	indent := line[:len(line)-len(text)]
	words := strings.Split(text, " ")
	done, current := "", indent+words[0]
	for _, word := range words[1:] {
		if utf8.RuneCountInString(current+" "+word) <= width {
			current += " " + word
		} else if word != "" {
			done, current = done+strings.TrimRight(current, " ")+"\n", indent+"  "+word
		}
	}
	return done + current
}
