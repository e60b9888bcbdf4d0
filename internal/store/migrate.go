package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"doorbuster/migrations"
)

// Migrate brings the schema up to this build's version. A newer schema is left
// alone, so that an old build keeps running during a rolling upgrade.
func Migrate(pool *pgxpool.Pool) error {
	if RequireSchema(context.Background(), pool) == nil { // which needs no right to change it
		return nil
	}
	if err := requireRights(context.Background(), pool); err != nil {
		return err
	}
	return withMigrator(pool, func(m *migrate.Migrate) error {
		err := m.Up()
		if dirty, ok := errors.AsType[migrate.ErrDirty](err); ok {
			return fmt.Errorf("migration %d was cut off; each runs as one transaction, so run "+
				"`doorbuster migrate force %d` if its tables exist, or else force the version before it",
				dirty.Version, dirty.Version)
		}
		if errors.Is(err, migrate.ErrNoChange) {
			return nil
		}
		if version, _, _ := m.Version(); errors.Is(err, fs.ErrNotExist) && version > LatestSchema() {
			return nil
		}
		return err
	})
}

// requireRights refuses a role that would leave a migration cut off.
func requireRights(ctx context.Context, db Querier) error {
	var role string
	var able bool
	err := db.QueryRow(ctx, `SELECT current_user, coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AND
		coalesce((SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass('schema_migrations')), true)`).Scan(&role, &able)
	if err != nil {
		return fmt.Errorf("connect to migrate: %w", err)
	}
	if !able {
		return fmt.Errorf("the schema needs migrating, and the role %s may not create or alter tables; "+
			"make it the owner (ALTER DATABASE … OWNER TO %[1]s), or run `doorbuster migrate` as the owner", role)
	}
	return nil
}

// ForceSchema records version as the schema's, without running anything. Zero
// means that no migration has run.
func ForceSchema(pool *pgxpool.Pool, version int) error {
	if version == 0 {
		version = database.NilVersion
	}
	return withMigrator(pool, func(m *migrate.Migrate) error { return m.Force(version) })
}

// LatestSchema returns the version that this build migrates to.
func LatestSchema() uint {
	names, _ := fs.Glob(migrations.Files, "*.sql") // the pattern is well formed
	var latest uint
	for _, name := range names {
		if step, err := source.Parse(name); err == nil {
			latest = max(latest, step.Version)
		}
	}
	return latest
}

func withMigrator(pool *pgxpool.Pool, fn func(*migrate.Migrate) error) error {
	ctx := context.Background()
	if err := CheckSessions(ctx, pool); err != nil {
		return fmt.Errorf("connect to migrate: %w", err)
	}
	config, err := sessionConfig(ctx, pool)
	if err != nil {
		return fmt.Errorf("connect to migrate: %w", err)
	}
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET statement_timeout = 0; SET lock_timeout = '60s'`) // the migrator's own lock would wait for ever
		return err
	}))
	defer db.Close()

	target, err := migratepgx.WithInstance(db, &migratepgx.Config{})
	if err != nil {
		return fmt.Errorf("connect to migrate: %w", err)
	}
	defer target.Close()
	steps, err := iofs.New(migrations.Files, ".")
	if err != nil {
		return fmt.Errorf("read migrations: %w", err)
	}
	m, err := migrate.NewWithInstance("iofs", steps, "pgx5", target)
	if err != nil {
		return fmt.Errorf("prepare migrations: %w", err)
	}
	if err := fn(m); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	return nil
}
