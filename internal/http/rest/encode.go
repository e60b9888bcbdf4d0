package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
)

// writeJSON encodes an answer before it writes the status, so that no success goes out with a broken body.
func writeJSON[T any](a *api, w http.ResponseWriter, status int, answer *T) {
	body, err := json.Marshal(answer)
	if err != nil {
		a.explain(w, fmt.Errorf("encode an answer: %w", err)).Write(w)
		return
	}
	w.Header()["Content-Type"] = jsonType
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a caller who has gone can ask again
}

// encodedBody is what encodeAhead makes of an answer.
type encodedBody []byte

// encodeAhead does the same for huma's routes, as their last transformer.
func encodeAhead(hc huma.Context, status string, body any) (any, error) {
	if status == "304" {
		return body, nil
	}
	var b bytes.Buffer
	if err := huma.DefaultJSONFormat.Marshal(&b, body); err != nil {
		_, w := humachi.Unwrap(hc)
		w.Header().Del("Cache-Control")
		w.Header().Del("Etag")
		panic(fmt.Errorf("encode an answer: %w", err)) // the router answers 503; if it were returned, huma would write the status
	}
	return encodedBody(b.Bytes()), nil
}

// encodedFormat is JSON that writes an encodedBody as it is.
var encodedFormat = huma.Format{
	Unmarshal: huma.DefaultJSONFormat.Unmarshal,
	Marshal: func(w io.Writer, body any) error {
		encoded, ok := body.(encodedBody)
		if !ok {
			return huma.DefaultJSONFormat.Marshal(w, body)
		}
		_, err := w.Write(encoded)
		return err
	},
}
