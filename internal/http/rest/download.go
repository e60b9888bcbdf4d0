package rest

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin/export"
	"doorbuster/internal/admin/report"
)

// withFiles describes an answer that may be an export.
func withFiles(o huma.Operation, response *huma.Response) huma.Operation {
	for _, format := range []export.Format{export.CSV, export.XLSX, export.JSONL} {
		response.Content[format.ContentType()] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	}
	o.Responses = map[string]*huma.Response{"200": response}
	return o
}

// asJSON is the other answer of a route that may give a file.
func asJSON[T any](a *api, body T) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		hc.SetHeader("Content-Type", "application/json")
		_ = a.huma.Marshal(hc.BodyWriter(), "application/json", body) // the caller has gone
	}}
}

// download answers with a table. If that fails midway it breaks the connection,
// which is the only way left to say that the file is not whole.
func (a *api) download(ctx context.Context, table *report.Table) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(huma.Context) {
		file := &attachment{w: exchangeOf(ctx).w, table: table}
		err := table.Write(ctx, file)
		switch {
		case err == nil:
			_, _ = file.Write(nil) // an empty file needs its headers too, and any file time for its end
		case !file.begun:
			a.explain(err).Write(file.w)
		default:
			a.Log.Warn("an export was cut off", "file", table.Name, "error", err)
			panic(http.ErrAbortHandler)
		}
	}}
}

// attachment sends its headers with its first bytes.
type attachment struct {
	w     http.ResponseWriter
	table *report.Table
	begun bool
}

func (f *attachment) Write(p []byte) (int, error) {
	if !f.begun {
		f.begun = true
		f.w.Header().Set("Content-Type", f.table.Format.ContentType())
		f.w.Header().Set("Content-Disposition", `attachment; filename="`+f.table.Name+`"`)
	}
	return moving{f.w}.Write(p)
}

// moving lets a download take as long as it keeps moving.
type moving struct{ w http.ResponseWriter }

func (m moving) Write(p []byte) (int, error) {
	_ = http.NewResponseController(m.w).SetWriteDeadline(time.Now().Add(stallTimeout)) // the server's own then applies
	return m.w.Write(p)
}
