package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"doorbuster/migrations"
)

// ErrOpenTables means that PUBLIC, anon or authenticated has rights on Doorbuster's tables. This file calls those roles strangers.
var ErrOpenTables = errors.New("roles that stand for anybody can use Doorbuster's tables")

// relationChange matches a statement that makes, drops or renames a table, a view or a sequence.
var relationChange = regexp.MustCompile(`(?im)^\s*(?:CREATE (?:UNLOGGED |MATERIALIZED )?(?:TABLE|VIEW|SEQUENCE) (?:IF NOT EXISTS )?(\w+)|` +
	`DROP (?:TABLE|VIEW|SEQUENCE) (?:IF EXISTS )?(\w+(?:, \w+)*)|ALTER TABLE (\w+) RENAME TO (\w+))`)

// ownRelations returns the names of what the migrations leave. The shop may have tables of its own in the same schema.
func ownRelations() ([]string, error) {
	files, _ := fs.Glob(migrations.Files, "*.up.sql") // the pattern is well formed
	own := map[string]bool{versionTable: true}
	for _, file := range files {
		text, err := fs.ReadFile(migrations.Files, file)
		if err != nil {
			return nil, fmt.Errorf("read migrations: %w", err)
		}
		for _, change := range relationChange.FindAllStringSubmatch(string(text), -1) {
			made, gone := change[1]+change[4], change[2]+change[3]
			for name := range strings.SplitSeq(gone, ", ") {
				delete(own, name)
			}
			if made != "" {
				own[made] = true
			}
		}
	}
	return slices.Collect(maps.Keys(own)), nil
}

// ownObjects is a WITH clause that defines "own": the oid and kind of each relation named in $1, and of those relations' sequences.
const ownObjects = `
	WITH named AS (SELECT to_regclass(name)::oid AS id FROM unnest($1::text[]) name),
	own AS (SELECT oid, relkind FROM pg_class WHERE oid IN (TABLE named) OR relkind = 'S' AND oid IN (
		SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND refobjid IN (TABLE named)))`

// openGrants returns the strangers that have rights on Doorbuster's tables and sequences, and on which.
// Supabase gives every new table to anon and authenticated, whom its Data API lets anybody be.
func openGrants(ctx context.Context, db Querier) (roles, relations []string, err error) {
	names, err := ownRelations()
	if err != nil {
		return nil, nil, err
	}
	err = db.QueryRow(ctx, ownObjects+`,
		strangers (role) AS (SELECT 'public'::name UNION ALL SELECT rolname FROM pg_roles WHERE rolname IN ('anon', 'authenticated'))
		SELECT array_agg(DISTINCT role::text), array_agg(DISTINCT oid::regclass::text) FROM own, strangers
		WHERE CASE WHEN relkind = 'S' THEN has_sequence_privilege(role, oid, 'USAGE, SELECT, UPDATE')
			ELSE has_any_column_privilege(role, oid, 'SELECT, INSERT, UPDATE') OR has_table_privilege(role, oid, 'DELETE, TRUNCATE, TRIGGER') END`,
		names).Scan(&roles, &relations)
	if err != nil {
		return nil, nil, fmt.Errorf("read the grants: %w", err)
	}
	return roles, relations, nil
}

// RequireClosed refuses a database in which strangers have rights on Doorbuster's tables.
func RequireClosed(ctx context.Context, db Querier) error {
	roles, relations, err := openGrants(ctx, db)
	if err != nil || len(roles) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s, on %s among others; run `doorbuster migrate` as the tables' owner, and take them out of any role that has such rights",
		ErrOpenTables, strings.Join(roles, " and "), relations[0])
}

// CloseTables takes away the rights that strangers have on Doorbuster's tables, and refuses the database if some remain.
func CloseTables(ctx context.Context, db Beginner) error {
	return Tx(ctx, db, func(tx pgx.Tx) error {
		roles, relations, err := openGrants(ctx, tx)
		if err != nil || len(roles) == 0 {
			return err
		}
		// The advisory lock is needed because PostgreSQL fails one of two concurrent REVOKEs on the same table.
		_, err = tx.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d, 1); REVOKE ALL ON %s FROM %s CASCADE`,
			AdvisoryUpgrade, strings.Join(relations, ", "), strings.Join(roles, ", ")))
		if err != nil {
			return fmt.Errorf("%w; run `doorbuster migrate` as the tables' owner: %w", ErrOpenTables, err)
		}
		return RequireClosed(ctx, tx)
	})
}
