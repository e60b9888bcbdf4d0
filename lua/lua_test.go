package lua

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryScriptAsksForItsCommandsFirst(t *testing.T) {
	names, _ := fs.Glob(files, "*.lua")
	for _, name := range names {
		name = strings.TrimSuffix(name, ".lua")
		if name == "shared" {
			continue
		}
		lines := strings.SplitN(Source(name), "\n", 3)
		if !strings.HasPrefix(lines[0], "#!lua") {
			t.Errorf("%s has no shebang, so a server that takes no writes would refuse it only half way", name)
		}
		code := regexp.MustCompile(`--.*|pcall\('\w+'|'(BYSCORE|BYLEX|LIMIT)'|'NX', 'GET'`).ReplaceAllString(lines[2], "")
		for _, word := range regexp.MustCompile(`'[A-Z]{3,}'`).FindAllString(code, -1) {
			if !strings.Contains(lines[1], "may("+word) {
				t.Errorf("%s uses %s without asking", name, word)
			}
		}
	}
}

// shared.lua is put on one line, where a comment would swallow all that follows.
func TestSharedCodeHasNoCommentAfterCode(t *testing.T) {
	text, _ := files.ReadFile("shared.lua")
	code := regexp.MustCompile(`'[^'\n]*'`).ReplaceAllString(comment.ReplaceAllString(string(text), ""), "")
	if found := regexp.MustCompile(`.*--.*`).FindString(code); found != "" {
		t.Errorf("give this comment a line of its own: %s", found)
	}
}

func TestScriptsKeepTheirLineNumbersAndGetSharedCodeIfTheyUseIt(t *testing.T) {
	names, _ := fs.Glob(files, "*.lua")
	usesShared := regexp.MustCompile(`\b(server_id|now_millis|read_head|digits)\(`)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "shared.lua" }) {
		text, _ := files.ReadFile(name)
		source := Source(strings.TrimSuffix(name, ".lua"))
		if strings.Count(source, "\n") != strings.Count(string(text), "\n") {
			t.Errorf("the errors of %s would name other lines", name)
		}
		if usesShared.Match(text) != strings.Contains(source, "function read_head(") {
			t.Errorf("the header of %s must say, on one line, whether it uses shared.lua", name)
		}
	}
}
