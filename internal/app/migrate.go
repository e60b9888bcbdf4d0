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
	return upgrade.Run(ctx, upgrade.Config{DB: db, Log: log, OpenRedis: func() (*store.Redis, error) {
		if s.RedisURL == "" {
			return nil, blame("REDIS_URL", errors.New("is not set"))
		}
		return s.openRedis()
	}})
}
