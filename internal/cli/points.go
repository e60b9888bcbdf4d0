package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"doorbuster/internal/ledger/points"
)

func pointsCommand() *cobra.Command {
	group := commandGroup("points", "Credit users with the points that they have elsewhere")
	cmd := withFileFlags(&cobra.Command{
		Use: "import FILE", Short: "Add the balances in a file to what its users have", Args: cobra.ExactArgs(1), RunE: addRemote(group).asAdmin(importPoints),
	})
	cmd.Flags().String("balance-column", "", "the column with the points: its header, or its position from 1")
	cmd.Flags().String("ref", "opening", "names the import; each user is credited once under it")
	group.AddCommand(cmd)
	return group
}

func importPoints(ctx context.Context, c call, args []string) error {
	file, err := c.openUpload(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	path := "/v1/admin/points/import?" + c.fileQuery("balance-column", "ref")
	return relay(ctx, c, request{http.MethodPost, path, file}, func(w io.Writer, r points.Imported) {
		if r.DryRun {
			fmt.Fprint(w, "Dry run. ")
		}
		fmt.Fprintf(w, "%d points for %d users, %d unchanged.\n", r.Points, r.Users, r.Unchanged)
		fmt.Fprintf(w, "Columns: %q for the users, %q for the points\n", r.Column, r.BalanceColumn)
		for _, row := range r.Sample {
			fmt.Fprintf(w, "  %s\t%d\n", row.User, row.Points)
		}
		c.warn(r.Warnings)
	})
}
