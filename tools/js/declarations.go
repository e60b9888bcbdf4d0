package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	// importLine also matches the lines by which the entry module passes on types, which stay exported where they are declared.
	importLine   = regexp.MustCompile(`(?m)^(import .*|export type \w+ = import\(.*|export \{\};)\n`)
	origin       = regexp.MustCompile(` from "\./\w+\.js"|import\("\./\w+\.js"\)\.`)
	exportedName = regexp.MustCompile(`(?m)^export (class|function|const) `)
)

// servedApart are the modules that the entry module does not import.
var servedApart = []string{"widget.d.ts", "signin.d.ts", "postbox.d.ts", "proof.d.ts"}

// joinDeclarations makes one file of the modules' declarations, as the API makes one of the modules.
// It exports the types, and those values that the entry module exports.
func joinDeclarations(dir string) ([]byte, error) {
	names, _ := filepath.Glob(filepath.Join(dir, "*.d.ts")) // the pattern is well formed
	joined := []byte("// Made by: go run ./tools/js -write\n")
	for _, name := range names {
		if slices.Contains(servedApart, filepath.Base(name)) {
			continue
		}
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		text = origin.ReplaceAll(importLine.ReplaceAll(text, nil), nil)
		joined = append(joined, exportedName.ReplaceAll(text, []byte("declare $1 "))...)
	}
	return append(joined, "export {};\n"...), nil
}
