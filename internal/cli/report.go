package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin/report"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "report COUPON", Short: "Count a coupon's claims by batch, status and day", Args: cobra.ExactArgs(1)}
	cmd.Flags().String("tz", "UTC", "the time zone of the days, such as Europe/Berlin")
	cmd.RunE = addRemote(cmd).asAdmin(func(ctx context.Context, c call, args []string) error {
		return relay(ctx, c, request{http.MethodGet, couponURL(args[0]) + "/report?" + c.queryOf("tz").Encode(), nil}, writeTotals)
	})
	return cmd
}

func writeTotals(w io.Writer, totals report.Totals) {
	row := func(label string, t report.Tally) {
		s := t.ByStatus
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n",
			label, t.Claims, s.Held, s.Confirmed, s.Redeemed, s.Rejected, s.Expired, s.Cancelled, t.Points)
	}
	fmt.Fprintln(w, "\tCLAIMS\tHELD\tCONFIRMED\tREDEEMED\tREJECTED\tEXPIRED\tCANCELLED\tPOINTS")
	row("all", totals.Tally)
	for _, b := range totals.ByBatch {
		row(fmt.Sprintf("batch %d", b.ID), b.Tally)
	}
	for _, d := range totals.ByDay {
		row(d.Day, d.Tally)
	}
}
