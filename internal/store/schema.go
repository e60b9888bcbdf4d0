package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// UndefinedTable is the SQLSTATE of a query that names a missing table.
const UndefinedTable = "42P01"

// These name the table with the schema's version. Releases up to format 2 would run on any later schema, so migrating renames the
// table, which makes them fail at start.
const (
	versionTable      = "schema_version"
	firstVersionTable = "schema_migrations"
)

// findVersionTable returns the name that the table has now, or will have.
func findVersionTable(ctx context.Context, db Querier) (name string, err error) {
	err = db.QueryRow(ctx, `SELECT CASE WHEN to_regclass($1) IS NULL AND to_regclass($2) IS NOT NULL THEN $2 ELSE $1 END`,
		versionTable, firstVersionTable).Scan(&name)
	return name, err
}

// SchemaVersion returns the last migration that was begun, zero if none, and
// whether it is unfinished. It writes nothing and waits for no migration.
func SchemaVersion(ctx context.Context, db Querier) (version uint, dirty bool, err error) {
	table, err := findVersionTable(ctx, db)
	if err == nil {
		err = db.QueryRow(ctx, `SELECT version, dirty FROM `+table).Scan(&version, &dirty)
	}
	if err != nil && !errors.Is(err, pgx.ErrNoRows) && SQLState(err) != UndefinedTable {
		return 0, false, fmt.Errorf("read the schema's version: %w", err)
	}
	return version, dirty, nil
}

// ErrOldSchema means that this build would still have to migrate the database.
var ErrOldSchema = errors.New("run `doorbuster migrate up`")

// ErrNewSchema means that a later release has migrated the database.
var ErrNewSchema = errors.New("run that release")

// RequireSchema refuses a database that is not at this build's version.
func RequireSchema(ctx context.Context, db Querier) error {
	version, dirty, err := SchemaVersion(ctx, db)
	switch latest := LatestSchema(); {
	case err != nil:
		return err
	case version > latest:
		return fmt.Errorf("the schema is at version %d, which a later release has made; this build knows only %d, so %w", version, latest, ErrNewSchema)
	case version < latest || dirty:
		return fmt.Errorf("the schema is at version %d and this build needs %d; %w", version, latest, ErrOldSchema)
	}
	return nil
}
