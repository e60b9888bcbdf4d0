package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin/report"
	"doorbuster/internal/ledger"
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
		fmt.Fprintf(w, "%s\t%d", label, t.Claims)
		for _, status := range ledger.RecordedStatuses() {
			fmt.Fprintf(w, "\t%d", t.ByStatus[status])
		}
		fmt.Fprintf(w, "\t%d\n", t.Points)
	}
	fmt.Fprint(w, "\tCLAIMS")
	for _, status := range ledger.RecordedStatuses() {
		fmt.Fprint(w, "\t", strings.ToUpper(string(status)))
	}
	fmt.Fprintln(w, "\tPOINTS")
	row("all", totals.Tally)
	for _, b := range totals.ByBatch {
		row(fmt.Sprintf("batch %d", b.ID), b.Tally)
	}
	for _, d := range totals.ByDay {
		row(d.Day, d.Tally)
	}
}
