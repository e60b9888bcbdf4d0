// Package manual_test keeps the links between the Markdown pages whole.
package manual_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const index = "docs/README.md"

var (
	repository = os.DirFS("../..")
	// untracked are the folders that builds and package managers fill.
	untracked = []string{"bin", "dist", "node_modules"}

	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, broken := range brokenLinks(t, repository, page) {
			t.Errorf("%s links to %s, which does not exist", page, broken)
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	listed := map[string]bool{index: true}
	for _, to := range targets(t, repository, index) {
		listed[to.file] = true
	}
	for _, page := range pages(t) {
		if strings.HasPrefix(page, "docs/") && !listed[page] {
			t.Errorf("%s lacks %s", index, page)
		}
	}
}

func TestMissingFilesAndHeadingsAreFound(t *testing.T) {
	files := fstest.MapFS{
		"b.md": {Data: []byte("# A claim's `id`\n## Again\n## Again\n```sh\n# comment\n```\n")},
		"docs/a.md": {Data: []byte("# Top\n[1](../b.md#a-claims-id) [2](../b.md#again-1) [3](#top) [4](https://shop.example) `[5](code.md)`\n" +
			"[6](b.md) [7](../b.md#comment) [8](#bottom) ![9](gone.png)")},
	}
	want := []string{"docs/b.md", "b.md#comment", "docs/a.md#bottom", "docs/gone.png"}
	if got := brokenLinks(t, files, "docs/a.md"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// pages does not ask git, so that the test also runs in an unpacked archive.
func pages(t *testing.T) (found []string) {
	err := fs.WalkDir(repository, ".", func(name string, file fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file.IsDir() && name != "." && (strings.HasPrefix(file.Name(), ".") || slices.Contains(untracked, file.Name())):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			found = append(found, name)
		}
		return nil
	})
	if err != nil || !slices.Contains(found, index) {
		t.Fatalf("found the pages %q: %v", found, err)
	}
	return found
}

// target is where a relative link leads, from the repository's root.
type target struct{ file, anchor string }

func targets(t *testing.T, files fs.FS, page string) (found []target) {
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, files, page), ""), -1) {
		switch file, anchor, _ := strings.Cut(match[1], "#"); {
		case file == "":
			found = append(found, target{page, anchor})
		case !strings.Contains(file, ":"):
			found = append(found, target{path.Join(path.Dir(page), file), anchor})
		}
	}
	return found
}

func brokenLinks(t *testing.T, files fs.FS, page string) (broken []string) {
	for _, to := range targets(t, files, page) {
		if _, err := fs.Stat(files, to.file); err != nil {
			broken = append(broken, to.file)
		} else if to.anchor != "" && path.Ext(to.file) == ".md" && !anchors(t, files, to.file)[to.anchor] {
			broken = append(broken, to.file+"#"+to.anchor)
		}
	}
	return broken
}

// anchors names a page's headings as GitHub does, which numbers those that repeat.
func anchors(t *testing.T, files fs.FS, page string) map[string]bool {
	found := make(map[string]bool)
	for _, match := range heading.FindAllStringSubmatch(prose(t, files, page), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := name
		for n := 1; found[anchor]; n++ {
			anchor = fmt.Sprint(name, "-", n)
		}
		found[anchor] = true
	}
	return found
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, files fs.FS, page string) string {
	text, err := fs.ReadFile(files, page)
	if err != nil {
		t.Fatal(err)
	}
	return fenced.ReplaceAllString(string(text), "")
}
