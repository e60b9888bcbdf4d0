package rest

import (
	"context"
	"io"
	"net/http"
	"os"
	"strconv"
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
func asJSON[T any](ctx context.Context, a *api, body T, err error) (*huma.StreamResponse, error) {
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		hc.SetHeader("Content-Type", "application/json")
		_ = a.huma.Marshal(hc.BodyWriter(), "application/json", body) // the caller has gone
	}}, logCodesIn(ctx, a, body)
}

// download answers with a table. If that fails midway it breaks the connection,
// which is the only way left to say that the file is not whole.
func (a *api) download(ctx context.Context, table *report.Table) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(huma.Context) {
		x := exchangeOf(ctx)
		file, write := &attachment{w: x.w, table: table}, table.Write
		if !x.r.ProtoAtLeast(1, 1) {
			write = file.writeWithLength
		}
		err := write(ctx, file)
		switch {
		case err == nil:
			_, _ = file.Write(nil) // an empty file needs its headers too, and any file time for its end
		case !file.begun:
			a.explain(x.w, err).Write(x.w)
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

// writeWithLength is for HTTP/1.0, which nginx speaks by default. There a broken
// connection is a normal end, unless the length was told first.
func (f *attachment) writeWithLength(ctx context.Context, to io.Writer) error {
	spool, err := os.CreateTemp("", "doorbuster-export-")
	if err != nil {
		return err
	}
	defer spool.Close()
	_ = os.Remove(spool.Name()) // now, so that not even a crash leaves codes behind
	if err := f.table.Write(ctx, spool); err != nil {
		return err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	f.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, err = io.Copy(to, io.NewSectionReader(spool, 0, size))
	return err
}
