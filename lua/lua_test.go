package lua

import (
	"io/fs"
	"regexp"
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
