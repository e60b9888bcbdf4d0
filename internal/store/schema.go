package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

const undefinedTable = "42P01"

// SchemaVersion returns the last migration that was begun, zero if none, and
// whether it is unfinished. It writes nothing and waits for no migration.
func SchemaVersion(ctx context.Context, db Querier) (version uint, dirty bool, err error) {
	err = db.QueryRow(ctx, `SELECT version, dirty FROM schema_migrations`).Scan(&version, &dirty)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) && SQLState(err) != undefinedTable {
		return 0, false, fmt.Errorf("read the schema's version: %w", err)
	}
	return version, dirty, nil
}

// RequireSchema refuses a database that this build would still have to migrate.
func RequireSchema(ctx context.Context, db Querier) error {
	version, dirty, err := SchemaVersion(ctx, db)
	if latest := LatestSchema(); err == nil && (version < latest || version == latest && dirty) {
		return fmt.Errorf("the schema is at version %d and this build needs %d; run `doorbuster migrate up`", version, latest)
	}
	return err
}
