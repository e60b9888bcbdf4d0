package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"doorbuster/internal/store/localstack"
)

// server is a child process or a container.
type server interface {
	Start(ctx context.Context) error
	Kill() error
	Freeze() error
	Thaw() error
	Remove() error // ends it for good
}

// child is a server whose files are all in a folder that its test removes.
type child struct{ *localstack.Process }

func (c child) Remove() error { return c.Kill() }

func startRedis(ctx context.Context, config localstack.Config) (server, error) {
	if contained, err := needsContainer(localstack.RedisProgram); err != nil {
		return nil, err
	} else if contained {
		return redisContainer(ctx, config)
	}
	local, err := localstack.StartRedis(ctx, config)
	if err != nil {
		return nil, err
	}
	return child{local.Process}, nil
}

// postgresArgs make room for the pools of many parallel tests.
var postgresArgs = []string{"-c", "max_connections=400", "-c", "shared_buffers=64MB", "-c", "autovacuum=off"}

func startPostgres(ctx context.Context, config localstack.Config) (server, error) {
	config.Args = postgresArgs
	if contained, err := needsContainer(localstack.PostgresProgram); err != nil {
		return nil, err
	} else if contained {
		return postgresContainer(ctx, config)
	}
	if err := copyNewCluster(ctx, config.Dir); err != nil {
		return nil, err
	}
	local, err := localstack.StartPostgres(ctx, config)
	if err != nil {
		return nil, err
	}
	return child{local.Process}, nil
}

// needsContainer fails if it needs one and no engine answers.
func needsContainer(program localstack.Program) (bool, error) {
	why := errors.New("DOORBUSTER_TEST_DOCKER is 1")
	if os.Getenv("DOORBUSTER_TEST_DOCKER") != "1" {
		_, why = program.Find()
		if !errors.Is(why, localstack.ErrMissing) {
			return false, why
		}
		why = fmt.Errorf("%w (`make test` installs it)", why)
	}
	if _, err := engine(); err != nil {
		return false, fmt.Errorf("%w, and no container engine answers: %w", why, err)
	}
	return true, nil
}

// controls lets a test crash a server.
type controls struct {
	t      testing.TB
	server server
}

// Kill ends the server as a crash would, and waits until it has gone.
func (c controls) Kill() {
	c.t.Helper()
	must(c.t, c.server.Kill())
}

// Start brings a killed server back, on the same address and files, and waits
// until it answers.
func (c controls) Start() {
	c.t.Helper()
	must(c.t, c.server.Start(context.Background()))
}
