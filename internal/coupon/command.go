package coupon

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
)

const maxCommandBytes = 64 << 10

// commandStart matches a body that asks for stock instead of listing it.
var commandStart = regexp.MustCompile(`^\s*\{\s*"(generate|quantity)"\s*:`)

// command asks for generated codes, or for a quantity of units.
type command struct {
	generator *code.Generator // nil for a quantity
	count     int64
}

func readCommand(body io.Reader) (command, error) {
	text, err := io.ReadAll(io.LimitReader(body, maxCommandBytes))
	if err != nil {
		return command{}, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return command{}, problem.New(problem.Invalid, "The JSON is malformed or cut off: %v.", err)
	}
	if len(fields) != 1 {
		return command{}, problem.New(problem.Invalid, `Send exactly one of "codes", "generate" and "quantity", or a file.`)
	}
	if request, generates := fields["generate"]; generates {
		return readGenerate(request)
	}
	quantity, _ := strconv.ParseUint(string(fields["quantity"]), 10, 32) // zero, or the most that fits
	if quantity > code.MaxBatch {
		return command{}, code.ErrTooMany
	}
	return command{count: int64(quantity)}, check(quantity > 0, `{quantity} must be a whole number from 1 to %d.`, code.MaxBatch)
}

func readGenerate(text []byte) (command, error) {
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	var request code.GenerateRequest
	if err := strict.Decode(&request); err != nil {
		cause := strings.TrimPrefix(err.Error(), "json: ")
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			cause = strings.TrimSpace(mismatch.Field + " has the wrong type")
		}
		return command{}, problem.New(problem.Invalid,
			`In "generate": %.80s. Send it as {"count": 1000, "pattern": "SALE-####-####"}, with "alphabet" if you like.`, cause)
	}
	generator, err := code.NewGenerator(request)
	return command{generator, int64(request.Count)}, err
}
