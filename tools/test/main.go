// Command test installs what the tests need, then tests the packages that
// its arguments name. Where the servers cannot be installed, containers stand in. With -quick
// it runs only the tests that need no server and no browser.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/ory/dockertest/v3"

	"doorbuster/internal/store/localstack"
)

// concurrent matches the packages that are tested under the race detector. It takes the others three times as long.
var concurrent = regexp.MustCompile(`/internal/(stock|lock|ledger|notify|sale|kit)(/.*)?$`)

func main() {
	log.SetFlags(0)
	test := run
	if slices.Equal(os.Args[1:], []string{"-quick"}) {
		test = runQuick
	}
	if err := test(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	// Tests wait for their servers much of the time, so one more package keeps the cores busy. Vetting is part of make lint.
	argv := []string{"test", "-vet=off", fmt.Sprint("-p=", runtime.NumCPU()+1)}
	if err := localstack.Install(ctx, os.Stderr, localstack.RedisProgram, localstack.PostgresProgram); err != nil {
		if !engineAnswers(ctx) {
			return err
		}
		log.Printf("%v\nUsing containers instead, and leaving out the tests of the local launcher.", err)
		argv = append(argv, "-tags=nolocal")
	}
	err := localstack.Install(ctx, os.Stderr, localstack.CompilerProgram, localstack.ChromiumProgram, localstack.PromtoolProgram, localstack.JQProgram,
		localstack.NodeProgram, localstack.NginxProgram, localstack.PgBouncerProgram, localstack.PrometheusProgram)
	if err != nil {
		log.Printf("%v\nGoing on; the tests that need them will fail.", err)
	}
	listing, err := exec.CommandContext(ctx, "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	packages := make(map[bool][]string)
	for name := range strings.FieldsSeq(string(listing)) {
		racy := concurrent.MatchString(name)
		packages[racy] = append(packages[racy], name)
	}
	for _, racy := range []bool{true, false} {
		if len(packages[racy]) > 0 {
			err = errors.Join(err, goCommand(ctx, slices.Concat(argv, []string{fmt.Sprint("-race=", racy)}, packages[racy])...))
		}
	}
	return err
}

func goCommand(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, os.Environ()...) // instead of a second for each package
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func engineAnswers(ctx context.Context) bool {
	pool, err := dockertest.NewPool("")
	return err == nil && pool.Client.PingWithContext(ctx) == nil
}
