// Command js checks what front ends are given: the types of the scripts, their size, and the API's description.
// With -write it makes sdk/doorbuster.d.ts afresh.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-chi/chi/v5"

	"doorbuster/e2e/rig"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/http/web"
)

const (
	declarations = "sdk/doorbuster.d.ts"
	maxGzipped   = 20_000
	strict       = "--strict --target es2022 --module nodenext --lib es2023,dom,dom.iterable"
)

func main() {
	log.SetFlags(0)
	write := flag.Bool("write", false, "write "+declarations)
	flag.Parse()
	dir, err := rig.NodeFolder(context.Background())
	if err == nil {
		err = errors.Join(checkSize(), checkScripts(dir, *write), checkDescription(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// checkSize measures the scripts as the API serves them.
func checkSize() error {
	router := chi.NewRouter()
	new(web.Pages).Mount(router)
	size := 0
	for _, path := range []string{"/sdk/doorbuster.js", "/sdk/widget.js"} {
		request, answer := httptest.NewRequestWithContext(context.Background(), http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", "gzip")
		router.ServeHTTP(answer, request)
		size += answer.Body.Len()
	}
	if size > maxGzipped {
		return fmt.Errorf("the client and the widget take %d bytes gzipped, and may take %d", size, maxGzipped)
	}
	return nil
}

func checkScripts(dir string, write bool) error {
	scripts, _ := filepath.Glob("sdk/*.js") // the pattern is well formed
	if err := copyInto(dir, scripts...); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(dir, "types")); err != nil {
		return err
	}
	if err := run(dir, "tsc "+strict+" --skipLibCheck --allowJs --checkJs --declaration --emitDeclarationOnly --outDir types doorbuster.js widget.js signin.js"); err != nil {
		return err
	}
	made, err := joinDeclarations(filepath.Join(dir, "types"))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "joined.d.ts"), made, 0o600); err != nil {
		return err
	}
	if err := run(dir, "tsc "+strict+" --noEmit joined.d.ts"); err != nil {
		return err
	}
	kept, _ := os.ReadFile(declarations)
	switch {
	case bytes.Equal(made, kept):
		return nil
	case write:
		return os.WriteFile(declarations, made, 0o644)
	}
	return errors.New(declarations + " is out of date; run: go run ./tools/js -write")
}

func checkDescription(dir string) error {
	if err := os.WriteFile(filepath.Join(dir, "openapi.json"), rest.Description(), 0o600); err != nil {
		return err
	}
	if err := copyInto(dir, "tools/js/checkout.ts"); err != nil {
		return err
	}
	if err := run(dir, "redocly lint --format=summary openapi.json"); err != nil {
		return err
	}
	if err := run(dir, "openapi-typescript openapi.json --output api.d.ts"); err != nil {
		return err
	}
	return run(dir, "tsc "+strict+" --skipLibCheck --noEmit checkout.ts")
}

func copyInto(dir string, paths ...string) error {
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(path)), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func run(dir, line string) error {
	words := strings.Fields(line)
	cmd := exec.CommandContext(context.Background(), filepath.Join(dir, "node_modules", ".bin", words[0]), words[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "REDOCLY_TELEMETRY=off", "REDOCLY_SUPPRESS_UPDATE_NOTICE=true")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", line, err, output)
	}
	return nil
}
