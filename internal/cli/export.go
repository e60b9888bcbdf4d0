package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin/export"
)

func exportCommand() *cobra.Command {
	group := commandGroup("export", "Download claims, codes, entries or the action log as CSV, xlsx or JSON Lines")
	r := addRemote(group)
	group.PersistentFlags().StringP("output", "o", "", "the `file` to write, instead of standard output")
	group.PersistentFlags().String("format", "", "csv, xlsx or jsonl; by default as the file's name ends, else jsonl with --json, else csv")

	claims := &cobra.Command{Use: "claims COUPON", Short: "Export a coupon's claims", Args: cobra.ExactArgs(1)}
	claims.Flags().String("user-id", "", "only this user's")
	claims.Flags().String("status", "", "only those with this status")
	claims.Flags().String("from", "", "only those made at this `time` or later, like 2027-03-01T00:00:00+01:00")
	claims.Flags().String("to", "", "only those made before this `time`")
	claims.RunE = r.asAdmin(func(ctx context.Context, c call, args []string) error {
		return c.download(ctx, couponURL(args[0])+"/claims", c.queryOf("user-id", "status", "from", "to"))
	})

	codes := &cobra.Command{Use: "codes COUPON BATCH", Short: "Export a batch's codes", Args: cobra.ExactArgs(2)}
	codes.Flags().Bool("unclaimed", false, "only those that no claim holds")
	codes.RunE = r.asAdmin(func(ctx context.Context, c call, args []string) error {
		return c.download(ctx, batchURL(args[0], args[1])+"/codes", c.queryOf("unclaimed"))
	})

	entries := &cobra.Command{Use: "entries COUPON", Short: "Export a coupon's entries", Args: cobra.ExactArgs(1)}
	entries.RunE = r.asAdmin(func(ctx context.Context, c call, args []string) error {
		return c.download(ctx, couponURL(args[0])+"/entries", url.Values{})
	})

	actions := &cobra.Command{Use: "actions", Short: "Export the action log, newest first", Args: cobra.NoArgs}
	actions.Flags().String("coupon-id", "", "only those on this coupon")
	actions.Flags().String("user-id", "", "only what was done for this user")
	actions.Flags().String("actor", "", "only those of the key or person with this name")
	actions.Flags().String("action", "", "only those that start so, like codes or claim.cancel")
	actions.Flags().String("from", "", "only those at this `time` or later, like 2027-03-01T00:00:00+01:00")
	actions.Flags().String("to", "", "only those before this `time`")
	actions.RunE = r.asAdmin(func(ctx context.Context, c call, _ []string) error {
		return c.download(ctx, "/v1/admin/actions", c.queryOf("coupon-id", "user-id", "actor", "action", "from", "to"))
	})
	group.AddCommand(claims, codes, entries, actions)
	return group
}

func (c call) download(ctx context.Context, path string, query url.Values) error {
	output := c.cmd.Flag("output").Value.String()
	query.Set("format", cmp.Or(c.cmd.Flag("format").Value.String(), string(c.formatFor(output))))
	table, err := c.Stream(ctx, http.MethodGet, path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	defer table.Close()
	if output == "" {
		_, err = io.Copy(c.cmd.OutOrStdout(), table)
	} else {
		err = saveWhole(output, table)
	}
	if err != nil {
		return fmt.Errorf("the export is not complete: %w", err)
	}
	return nil
}

func (c call) formatFor(output string) export.Format {
	if format, err := export.ParseFormat(strings.TrimPrefix(filepath.Ext(output), ".")); err == nil {
		return format
	}
	if c.json {
		return export.JSONL
	}
	return export.CSV
}

// saveWhole leaves an older file as it is unless all of content arrives. Only
// its owner can read the new one, since it may hold codes.
func saveWhole(path string, content io.Reader) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; leave out --output and redirect instead", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".export-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, content)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
