package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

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

// Migrate brings the schema up to this build's version. If it is cut off, it can be run again.
func Migrate(pool *pgxpool.Pool) error {
	ctx := context.Background()
	if err := RequireSchema(ctx, pool); !errors.Is(err, ErrOldSchema) { // a schema that is up to date needs no right to alter tables
		return err
	}
	if err := requireRights(ctx, pool); err != nil {
		return err
	}
	if err := renameVersionTable(ctx, pool); err != nil {
		return err
	}
	return withMigrator(pool, func(m *migrate.Migrate) error {
		for { // not Up, which reads ahead in goroutines that a failure leaves behind
			if err := m.Steps(1); errors.Is(err, fs.ErrNotExist) {
				return RequireSchema(ctx, pool)
			} else if err != nil {
				return err
			}
		}
	})
}

func renameVersionTable(ctx context.Context, db Querier) error {
	if table, err := findVersionTable(ctx, db); err != nil || table == versionTable {
		return err
	}
	version, dirty, err := SchemaVersion(ctx, db)
	if err != nil {
		return err
	}
	if dirty {
		return fmt.Errorf("an earlier build's migration %d was cut off; each runs as one transaction, so run "+
			"`doorbuster migrate force %[1]d` if its tables exist, or else force the version before it", version)
	}
	if _, err := db.Exec(ctx, `ALTER TABLE `+firstVersionTable+` RENAME TO `+versionTable); err != nil {
		return fmt.Errorf("shut earlier builds out: %w", err)
	}
	return nil
}

// atomicSteps marks each migration as finished in its own transaction. One that is
// still marked as unfinished has therefore changed nothing, and is simply run again.
type atomicSteps struct{ database.Driver }

func (d atomicSteps) Run(migration io.Reader) error {
	return d.Driver.Run(io.MultiReader(migration, strings.NewReader("\n;UPDATE "+versionTable+" SET dirty = false")))
}

func (d atomicSteps) Version() (version int, dirty bool, err error) {
	version, dirty, err = d.Driver.Version()
	if dirty {
		version = cmp.Or(version-1, database.NilVersion)
	}
	return version, false, err
}

// requireRights refuses a role that would leave a migration cut off.
func requireRights(ctx context.Context, db Querier) error {
	var role string
	var able bool
	err := db.QueryRow(ctx, `SELECT current_user, coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AND
		coalesce((SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = coalesce(to_regclass($1), to_regclass($2))), true)`,
		versionTable, firstVersionTable).Scan(&role, &able)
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
	table, err := findVersionTable(ctx, pool)
	if err != nil {
		return fmt.Errorf("connect to migrate: %w", err)
	}
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET statement_timeout = 0; SET lock_timeout = '60s'`) // the migrator's own lock would wait for ever
		return err
	}))
	defer db.Close()

	target, err := migratepgx.WithInstance(db, &migratepgx.Config{MigrationsTable: table})
	if err != nil {
		return fmt.Errorf("connect to migrate: %w", err)
	}
	defer target.Close()
	steps, err := iofs.New(migrations.Files, ".")
	if err != nil {
		return fmt.Errorf("read migrations: %w", err)
	}
	m, err := migrate.NewWithInstance("iofs", steps, "pgx5", atomicSteps{target})
	if err != nil {
		return fmt.Errorf("prepare migrations: %w", err)
	}
	if err := fn(m); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	return nil
}
