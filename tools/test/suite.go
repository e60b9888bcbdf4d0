package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"doorbuster/internal/store/localstack"
)

// extraPackages are left out of the core as a whole.
var extraPackages = []string{
	"doorbuster/e2e/browser",
	"doorbuster/e2e/platform",
	"doorbuster/e2e/neighbours", // it fills tables to measure what a sale costs
	"doorbuster/e2e/restore",    // each test starts and copies PostgreSQL servers of its own
}

// extraNames are the tests in other packages that need curl, jq or promtool.
const extraNames = "(TestEveryAlertIsTestedAndExplained" +
	"|TestPrintedClaimWorksAndOutlivesEveryKindOfStop" +
	"|TestPublicRoutesAloneGiveTheWinners" +
	"|TestTheManualsExamplesWork)"

// extraTest is extraNames as a pattern for go test.
const extraTest = "^" + extraNames + "$"

var extraDeclaration = regexp.MustCompile(`(?m)^func ` + extraNames + `\(`)

var extraPrograms = []localstack.Program{
	localstack.ChromiumProgram, localstack.NodeProgram, localstack.JQProgram,
	localstack.NginxProgram, localstack.PgBouncerProgram, localstack.PrometheusProgram, localstack.PromtoolProgram,
}

// suite is the packages that have tests, by import path.
type suite struct {
	core  []string
	mixed []string // those of the core that also have extra tests
	extra []string
}

func listSuite(ctx context.Context, patterns []string) (s suite, err error) {
	const format = `{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.Dir}}{{end}}`
	list := exec.CommandContext(ctx, "go", append([]string{"list", "-f", format}, patterns...)...)
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		return s, fmt.Errorf("go list: %w", err)
	}
	for line := range strings.Lines(string(listing)) {
		name, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains(extraPackages, name) {
			s.extra = append(s.extra, name)
			continue
		}
		s.core = append(s.core, name)
		mixed, err := declaresExtraTest(dir)
		if err != nil {
			return s, err
		}
		if mixed {
			s.mixed = append(s.mixed, name)
		}
	}
	return s, nil
}

// declaresExtraTest reads the source, so that a test which moves to another package still runs.
func declaresExtraTest(dir string) (bool, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), "_test.go") {
			continue
		}
		source, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return false, err
		}
		if extraDeclaration.Match(source) {
			return true, nil
		}
	}
	return false, nil
}
