package web

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

// briefly is how long a file whose URL has no version may be kept.
const briefly = "public, max-age=60"

// file is an answer that never changes while the process runs. It is compressed once, since a whole crowd asks for it.
type file struct {
	plain, gzipped []byte
	tag            string
}

func newFile(content []byte) *file {
	var gzipped bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&gzipped, gzip.BestCompression) // the level is valid
	_, _ = zipper.Write(content)                                     // to memory
	_ = zipper.Close()
	return &file{plain: content, gzipped: gzipped.Bytes(), tag: fmt.Sprintf(`W/"%08x"`, crc32.ChecksumIEEE(content))}
}

// serve answers with the file, or with 304 if the browser has it. The caller has set its type and how long it may be kept.
func (f *file) serve(w http.ResponseWriter, r *http.Request) {
	content := f.plain
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		content = f.gzipped
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Add("Vary", "Accept-Encoding")
	w.Header().Set("ETag", f.tag)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if strings.Contains(r.Header.Get("If-None-Match"), strings.TrimPrefix(f.tag, "W/")) {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	// http.ServeContent would send a compressed file in chunks, with twice the system calls.
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content) // the caller has gone
}

// filesOf returns, for each embedded file, a function that prepares it on its first use.
func filesOf(embedded fs.FS) map[string]func() *file {
	files := make(map[string]func() *file)
	_ = fs.WalkDir(embedded, ".", func(name string, entry fs.DirEntry, _ error) error { // embedded files cannot fail
		if !entry.IsDir() {
			files[name] = sync.OnceValue(func() *file {
				content, _ := fs.ReadFile(embedded, name)
				return newFile(content)
			})
		}
		return nil
	})
	return files
}

// contentTypes are by extension. The system's own table differs from one machine to the next.
var contentTypes = map[string]string{
	".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".json": "application/json; charset=utf-8",
	".svg": "image/svg+xml", ".ts": "application/typescript; charset=utf-8",
}
