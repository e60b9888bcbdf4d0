package app

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/upgrade"
	"doorbuster/internal/store"
)

// Upgrade migrates a database, and converts what an earlier release has left in the Redis that the settings name.
func (s *Settings) Upgrade(ctx context.Context, db *pgxpool.Pool, log *slog.Logger) error {
	err := upgrade.Run(ctx, upgrade.Config{DB: db, Log: log, OpenRedis: func() (*store.Redis, error) {
		if s.RedisURL == "" {
			return nil, blame("REDIS_URL", errors.New("is not set"))
		}
		return s.openRedis()
	}})
	if err != nil {
		return err
	}
	return store.CloseTables(ctx, db)
}

// migrate brings the database up to this build if the settings allow that, and refuses it otherwise.
func (p *process) migrate(ctx context.Context) error {
	var due error
	err := p.await(ctx, "DATABASE_URL", func(ctx context.Context) error {
		if due = upgrade.RequireDone(ctx, p.db); upgrade.IsDue(due) {
			return nil
		}
		return due
	})
	switch {
	case err != nil:
		return err
	case due == nil:
		return p.await(ctx, "DATABASE_URL", func(ctx context.Context) error { return store.CloseTables(ctx, p.db) })
	case p.settings.Migrate:
		return p.settings.Upgrade(ctx, p.db, p.log)
	default:
		return blame("MIGRATE", due)
	}
}
