package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"doorbuster/internal/cli/client"
	"doorbuster/internal/sale/audience"
)

const audiencesURL = "/v1/admin/audiences"

func audienceCommand() *cobra.Command {
	group := commandGroup("audience", "Upload the lists of users that coupons can be restricted to")
	r := addRemote(group)
	group.AddCommand(
		withFileFlags(&cobra.Command{
			Use: "upload LIST FILE", Short: "Make or replace a list from a file of user ids", Args: cobra.ExactArgs(2), RunE: r.asAdmin(uploadList),
		}),
		&cobra.Command{Use: "list", Short: "List the lists", Args: cobra.NoArgs, RunE: r.asAdmin(listLists)},
	)
	return group
}

func uploadList(ctx context.Context, c call, args []string) error {
	file, err := c.openUpload(args[1])
	if err != nil {
		return err
	}
	defer file.Close()
	path := audiencesURL + "/" + url.PathEscape(args[0]) + "?" + c.fileQuery()
	return relay(ctx, c, request{http.MethodPut, path, file}, func(w io.Writer, r audience.Report) {
		if r.DryRun {
			fmt.Fprint(w, "Dry run. ")
		}
		fmt.Fprintf(w, "List %s: %d users in place of %d, %d repeats skipped.\n", r.ID, r.Size, r.Replaced, r.Duplicates)
		writeSample(w, r.Column, r.Sample)
		c.warn(r.Warnings)
	})
}

func listLists(ctx context.Context, c call, _ []string) error {
	lists, err := client.List[audience.List](ctx, c.Client, audiencesURL)
	if err != nil {
		return err
	}
	return c.print(lists, func(w io.Writer) {
		fmt.Fprintln(w, "LIST\tSIZE\tCOUPONS")
		for _, l := range lists {
			fmt.Fprintf(w, "%s\t%d\t%s\n", l.ID, l.Size, strings.Join(l.Coupons, ", "))
		}
	})
}
