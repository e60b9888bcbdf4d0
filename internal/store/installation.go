package store

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Installation returns the name that marks a Redis as belonging to this database. A copy of the database has the same name, and only
// the eras tell the two apart.
func Installation(ctx context.Context, db Querier) (id string, err error) {
	if err := db.QueryRow(ctx, `SELECT id::text FROM installation`).Scan(&id); err != nil {
		return "", fmt.Errorf("read the installation's id: %w", err)
	}
	return id, nil
}

// Bar makes every command of this client, and of those dedicated from it, fail
// with cause. nil lets them through again.
func (r *Redis) Bar(cause error) { r.bar.cause.Store(&cause) }

// bar is the hook behind Bar.
type bar struct{ cause atomic.Pointer[error] }

func (b *bar) err() error {
	if cause := b.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (*bar) DialHook(next redis.DialHook) redis.DialHook { return next }

func (b *bar) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := b.err(); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

func (b *bar) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := b.err()
		if err == nil {
			return next(ctx, cmds)
		}
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return err
	}
}
