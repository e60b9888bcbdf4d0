package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin"
	"doorbuster/internal/cli/client"
	"doorbuster/internal/coupon"
	"doorbuster/internal/coupon/code"
)

func batchCommand() *cobra.Command {
	group := commandGroup("batch", "List batches, and put them on sale or take them off")
	r := addRemote(group)
	two := cobra.ExactArgs(2)
	generate := &cobra.Command{Use: "generate COUPON COUNT", Short: "Add random codes, or units of a counted or shared coupon", Args: two, RunE: r.asAdmin(generateBatch)}
	generate.Flags().String("pattern", "", "each # becomes a character (default "+code.DefaultPattern+")")
	generate.Flags().String("alphabet", "", "the characters to draw from (default without look-alikes)")
	generate.Flags().Bool("online", false, "put the batch on sale at once")
	group.AddCommand(
		&cobra.Command{Use: "list COUPON", Short: "List a coupon's batches", Args: cobra.ExactArgs(1), RunE: r.asAdmin(listBatches)},
		&cobra.Command{Use: "online COUPON BATCH", Short: "Put a batch on sale", Args: two, RunE: r.asAdmin(switchBatch)},
		&cobra.Command{Use: "offline COUPON BATCH", Short: "Take a batch off sale", Args: two, RunE: r.asAdmin(switchBatch)},
		&cobra.Command{Use: "delete COUPON BATCH", Short: "Remove a batch's unclaimed codes", Args: two, RunE: r.asAdmin(deleteBatch)},
		generate,
	)
	return group
}

func listBatches(ctx context.Context, c call, args []string) error {
	batches, err := client.List[coupon.Batch](ctx, c.Client, couponURL(args[0])+"/batches")
	if err != nil {
		return err
	}
	return c.print(batches, func(w io.Writer) {
		fmt.Fprintln(w, "BATCH\tSIZE\tSTATE\tCREATED")
		for _, b := range batches {
			fmt.Fprintf(w, "%d\t%d\t%s\t%s\n", b.ID, b.Size, onlineWord(b.Online), b.CreatedAt.Format(time.RFC3339))
		}
	})
}

func switchBatch(ctx context.Context, c call, args []string) error {
	body := map[string]bool{"online": c.cmd.Name() == "online"}
	return relay(ctx, c, request{http.MethodPatch, batchURL(args[0], args[1]), body}, func(w io.Writer, b coupon.Batch) {
		fmt.Fprintf(w, "Batch %d is %s.\n", b.ID, onlineWord(b.Online))
	})
}

func deleteBatch(ctx context.Context, c call, args []string) error {
	return relay(ctx, c, request{http.MethodDelete, batchURL(args[0], args[1]), nil}, func(w io.Writer, d admin.Deletion) {
		fmt.Fprintf(w, "Batch %d: %d deleted, %d kept for their claims.\n", d.ID, d.Deleted, d.Kept)
	})
}

func generateBatch(ctx context.Context, c call, args []string) error {
	count, err := strconv.Atoi(args[1])
	if err != nil {
		return fmt.Errorf("COUNT must be a whole number, not %q", args[1])
	}
	var view admin.View
	if err := c.Do(ctx, http.MethodGet, couponURL(args[0]), nil, &view); err != nil {
		return err
	}
	shape := c.queryOf("pattern", "alphabet")
	add := request{method: http.MethodPost, path: couponURL(args[0]) + "/batches?" + c.queryOf("online").Encode()}
	if view.Counted() && len(shape) == 0 {
		add.body = map[string]int{"quantity": count}
	} else {
		add.body = map[string]code.GenerateRequest{"generate": {Count: count, Pattern: shape.Get("pattern"), Alphabet: shape.Get("alphabet")}}
	}
	return relay(ctx, c, add, c.writeUpload)
}

func onlineWord(online bool) string {
	if online {
		return "online"
	}
	return "offline"
}
