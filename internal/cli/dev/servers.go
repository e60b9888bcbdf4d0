package dev

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"doorbuster/internal/store/localstack"
)

// servers are the stack's own Redis and PostgreSQL.
type servers struct {
	redis    *localstack.Redis
	postgres *localstack.Postgres
}

func startServers(ctx context.Context, dir string) (*servers, error) {
	password, err := secret(dir, "servers")
	if err != nil {
		return nil, err
	}
	config := func(name string) localstack.Config {
		return localstack.Config{Dir: filepath.Join(dir, name), Password: password, Durable: true}
	}
	postgres, err := localstack.StartPostgres(ctx, config("postgres"))
	if err != nil {
		return nil, err
	}
	redis, err := localstack.StartRedis(ctx, config("redis"))
	if err != nil {
		return nil, errors.Join(err, postgres.Stop())
	}
	return &servers{redis: redis, postgres: postgres}, nil
}

// watch returns an error if a server ends before ctx does.
func (s *servers) watch(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.redis.Exited():
		return fmt.Errorf("the Redis server stopped; %s", s.redis.LogTail())
	case <-s.postgres.Exited():
		return fmt.Errorf("the PostgreSQL server stopped; %s", s.postgres.LogTail())
	}
}

func (s *servers) stop() error { return errors.Join(s.redis.Stop(), s.postgres.Stop()) }
