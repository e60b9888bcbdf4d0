package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

const (
	testbed = "doorbuster/internal/testbed"
	// serverless matches the tests that need no server in a package where others do.
	serverless = "^(TestGolden|TestCouponFields|Fuzz)"
)

// runQuick runs all tests of the packages that cannot start a server, but for the bulk ones.
func runQuick(ctx context.Context, _ []string) error {
	const format = `{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{join .TestImports " "}} {{join .XTestImports " "}}{{end}}`
	listing, err := exec.CommandContext(ctx, "go", "list", "-f", format, "./internal/...", "./lua", "./migrations", "./tools/...").Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	var whole, partly []string
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if slices.Contains(paths, testbed) {
			partly = append(partly, paths[0])
		} else {
			whole = append(whole, paths[0])
		}
	}
	if err := goCommand(ctx, append([]string{"test", "-vet=off", "-skip=^TestBulk"}, whole...)...); err != nil {
		return err
	}
	return goCommand(ctx, append([]string{"test", "-vet=off", "-run=" + serverless}, partly...)...)
}
