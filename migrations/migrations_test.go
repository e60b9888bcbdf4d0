package migrations_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"doorbuster/migrations"
)

// The migrator skips a misspelt file without a word, and so does go:embed.
func TestEveryFileIsAStepWithANumberOfItsOwn(t *testing.T) {
	stepName := regexp.MustCompile(`^(\d{4})_[a-z0-9_]+\.up\.sql$`)
	files, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	taken := map[string]string{"0000": "the empty schema"}
	for _, file := range files {
		name := file.Name()
		if strings.HasSuffix(name, ".go") || strings.HasPrefix(name, ".") {
			continue
		}
		match := stepName.FindStringSubmatch(name)
		if match == nil {
			t.Errorf("%s is not named NNNN_topic.up.sql", name)
			continue
		}
		if other, clash := taken[match[1]]; clash {
			t.Errorf("%s has the number of %s", name, other)
		}
		taken[match[1]] = name
		if text, err := migrations.Files.ReadFile(name); err != nil || len(text) == 0 {
			t.Errorf("%s is empty or not embedded: %v", name, err)
		}
	}
}
