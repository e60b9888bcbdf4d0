package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"doorbuster/internal/app"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

func migrateCommand() *cobra.Command {
	up := func(cmd *cobra.Command, _ []string) error {
		settings, err := app.ReadSettings()
		if err != nil {
			return err
		}
		return changeSchema(cmd, func(pool *pgxpool.Pool) error { return settings.Upgrade(cmd.Context(), pool, settings.Logger()) })
	}
	migrate := &cobra.Command{
		Use:   "migrate",
		Short: "Migrate the database at DOORBUSTER_DATABASE_URL",
		Long: "Migrate the database at DOORBUSTER_DATABASE_URL. An upgrade also needs DOORBUSTER_REDIS_URL,\n" +
			"and that every API and worker is stopped. If it is cut off, run it again.",
		Args: cobra.NoArgs,
		RunE: up,
	}
	migrate.AddCommand(&cobra.Command{
		Use:   "up",
		Short: "Bring the schema up to this build's version (the default)",
		Args:  cobra.NoArgs,
		RunE:  up,
	}, &cobra.Command{
		Use:   "force VERSION",
		Short: "Record VERSION as the schema's, running nothing, after an earlier build's migration was cut off",
		Args:  cobra.ExactArgs(1),
		RunE:  forceSchema,
	}, &cobra.Command{
		Use:   "version",
		Short: "Print the schema's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return changeSchema(cmd, nil)
		},
	})
	return migrate
}

func forceSchema(cmd *cobra.Command, args []string) error {
	version, err := strconv.Atoi(args[0])
	if err != nil || version < 0 || version > int(store.LatestSchema()) {
		return fmt.Errorf("%q is not a version that this build knows; give a number from 0 to %d", args[0], store.LatestSchema())
	}
	return changeSchema(cmd, func(pool *pgxpool.Pool) error { return store.ForceSchema(pool, version) })
}

// changeSchema runs change, if any, on the database, then prints where the schema stands.
func changeSchema(cmd *cobra.Command, change func(*pgxpool.Pool) error) error {
	url := cmp.Or(os.Getenv("DOORBUSTER_DATABASE_DIRECT_URL"), os.Getenv("DOORBUSTER_DATABASE_URL"))
	if url == "" {
		return errors.New("set DOORBUSTER_DATABASE_URL, like postgres://user:password@host:5432/database")
	}
	ring, err := crypt.NewRing(strings.FieldsFunc(os.Getenv("DOORBUSTER_CODE_KEY"), func(r rune) bool { return r == ',' }))
	if err != nil {
		return fmt.Errorf("DOORBUSTER_CODE_KEY: %w", err)
	}
	pool, err := store.OpenPostgres(cmd.Context(), url, ring)
	if err != nil {
		return fmt.Errorf("DOORBUSTER_DATABASE_URL: %w", err)
	}
	defer pool.Close()
	if change != nil {
		if err := app.CheckKeys(cmd.Context(), pool); err != nil {
			return err
		}
		if err := change(pool); err != nil {
			return err
		}
	}
	version, dirty, err := store.SchemaVersion(cmd.Context(), pool)
	if err != nil {
		return err
	}
	state := ""
	if dirty {
		state = ", unfinished"
	}
	fmt.Fprintf(cmd.OutOrStdout(), "schema %d%s; this build's is %d\n", version, state, store.LatestSchema())
	return nil
}
