package app

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheArchitecturePageListsEveryLoop(t *testing.T) {
	declared := namesIn(read(t, "loops.go"), `(?:Name: |Chores\()"([^"]+)"`)
	_, section, _ := strings.Cut(read(t, "../../docs/contributing/architecture.md"), "\n## Background work\n")
	section, _, _ = strings.Cut(section, "\n## ")
	if listed := namesIn(section, `\*\*([^*]+)\*\*`); len(declared) == 0 || !slices.Equal(declared, listed) {
		t.Errorf("loops.go declares %q,\nand the page lists %q", declared, listed)
	}
}

func namesIn(text, pattern string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, strings.TrimSpace(match[1]))
	}
	slices.Sort(names)
	return names
}

func read(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
