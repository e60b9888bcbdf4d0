// Command test installs what the tests need, and then tests the packages that its
// arguments name. It runs the core tests, which need only Redis and PostgreSQL, or
// with -extras all the others. Where the servers cannot be installed, containers stand in.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"

	"github.com/ory/dockertest/v3"

	"doorbuster/internal/store/localstack"
)

func main() {
	log.SetFlags(0)
	extras := flag.Bool("extras", false, "run the tests that the core leaves out")
	flag.Parse()
	if err := run(context.Background(), flag.Args(), *extras); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, patterns []string, extras bool) error {
	s, err := listSuite(ctx, patterns)
	if err != nil {
		return err
	}
	tags, err := installServers(ctx)
	if err != nil {
		return err
	}
	if extras {
		return runExtras(ctx, s, tags)
	}
	if len(s.core) == 0 {
		log.Print("Only make test-all has tests of these packages.")
	}
	return goTest(ctx, s.core, "-tags="+tags, "-skip="+extraTest)
}

func runExtras(ctx context.Context, s suite, tags string) error {
	if len(s.extra)+len(s.mixed) == 0 {
		return nil
	}
	if err := localstack.Install(ctx, os.Stderr, extraPrograms...); err != nil {
		log.Printf("%v\nGoing on; the tests that need them will fail.", err)
	}
	mixedErr := goTest(ctx, s.mixed, "-tags="+tags, "-run="+extraTest)
	extraErr := goTest(ctx, s.extra, "-tags="+tags)
	return errors.Join(mixedErr, extraErr)
}

// installServers returns the build tags that the tests need on this machine.
func installServers(ctx context.Context) (tags string, err error) {
	err = localstack.Install(ctx, os.Stderr, localstack.RedisProgram, localstack.PostgresProgram)
	if err == nil || !engineAnswers(ctx) {
		return "", err
	}
	log.Printf("%v\nUsing containers instead, and leaving out the tests of the local launcher.", err)
	return "nolocal", nil
}

func engineAnswers(ctx context.Context) bool {
	pool, err := dockertest.NewPool("")
	return err == nil && pool.Client.PingWithContext(ctx) == nil
}

func goTest(ctx context.Context, packages []string, flags ...string) error {
	if len(packages) == 0 {
		return nil
	}
	// Tests wait for their servers much of the time, so one more package keeps the cores busy. Vetting is part of make lint.
	args := []string{"test", "-vet=off", "-timeout=30m", fmt.Sprint("-p=", runtime.NumCPU()+1)}
	cmd := exec.CommandContext(ctx, "go", slices.Concat(args, flags, packages)...)
	// The compiler, the linker and the tests all have short lives, in which collecting garbage is mostly wasted.
	cmd.Env = append([]string{"GOGC=400"}, os.Environ()...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
