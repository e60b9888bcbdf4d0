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
)

const (
	module  = "doorbuster/"
	testbed = module + "internal/testbed"
	// serverless begins the names of the tests that need no server, in a package where others do.
	serverless = "(TestGolden|TestCouponFields|Fuzz)"
)

var serverlessTest = regexp.MustCompile("(?m)^func " + serverless)

// runQuick runs all tests of the packages that cannot start a server, but for the bulk ones.
func runQuick(ctx context.Context, _ []string) error {
	const format = `{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{join .TestImports " "}} {{join .XTestImports " "}}{{end}}`
	listing, err := exec.CommandContext(ctx, "go", "list", "-f", format, "./internal/...", "./lua", "./migrations", "./tools/...").Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	var whole, partly []string
	for line := range strings.Lines(string(listing)) {
		switch paths := strings.Fields(line); {
		case !slices.Contains(paths, testbed):
			whole = append(whole, paths[0])
		case hasServerless(strings.TrimPrefix(paths[0], module)): // linking takes most of the time
			partly = append(partly, paths[0])
		}
	}
	if err := goCommand(ctx, append([]string{"test", "-vet=off", "-skip=^TestBulk"}, whole...)...); err != nil {
		return err
	}
	return goCommand(ctx, append([]string{"test", "-vet=off", "-run=^" + serverless}, partly...)...)
}

// hasServerless counts a file that it cannot read, so that go test reports it.
func hasServerless(folder string) bool {
	files, _ := filepath.Glob(filepath.Join(folder, "*_test.go"))
	return slices.ContainsFunc(files, func(file string) bool {
		source, err := os.ReadFile(file)
		return err != nil || serverlessTest.Match(source)
	})
}
