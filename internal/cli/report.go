package cli

import (
	"context"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin/report"
	"doorbuster/internal/ledger"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "report COUPON", Short: "Show a coupon's totals, takings and claims over time", Args: cobra.ExactArgs(1)}
	cmd.Flags().String("tz", "UTC", "the time zone of the days and times, such as Europe/Berlin")
	cmd.RunE = addRemote(cmd).asAdmin(func(ctx context.Context, c call, args []string) error {
		return relay(ctx, c, request{http.MethodGet, couponURL(args[0]) + "/report?" + c.queryOf("tz").Encode(), nil}, writeReport)
	})
	return cmd
}

func writeReport(w io.Writer, totals report.Totals) {
	zone, err := time.LoadLocation(totals.TimeZone)
	if err != nil { // the server knows a newer zone; the times show their offset
		zone = time.UTC
	}
	writeTotals(w, totals)
	writeTakings(w, totals.Takings)
	writeAddresses(w, totals.ByAddress)
	writeSellOuts(w, totals.Timeline.SellOuts, zone)
	if rush := totals.Timeline.Rush; rush != nil {
		writeSeries(w, "TO THE FIRST SELL-OUT", *rush, zone)
	}
	writeSeries(w, "THE WHOLE SALE", totals.Timeline.Series, zone)
	if totals.Group != nil {
		writeGroup(w, totals.Group)
	}
}

func writeTotals(w io.Writer, totals report.Totals) {
	row := func(label string, t report.Tally) {
		fmt.Fprintf(w, "%s\t%d\t%d", label, t.Claims, t.Standing)
		for _, status := range ledger.RecordedStatuses() {
			fmt.Fprintf(w, "\t%d", t.ByStatus[status])
		}
		fmt.Fprintf(w, "\t%d\n", t.Points)
	}
	fmt.Fprint(w, "\tALL CLAIMS\tSTANDING")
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

func writeTakings(w io.Writer, takings report.Takings) {
	if len(takings.ByStore) == 0 {
		return
	}
	row := func(label string, s report.Sum) {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%s\n", label, s.Orders, money(s.Paid, s), money(s.Redeemed, s), money(s.Undone, s), money(s.Amount, s))
	}
	fmt.Fprintln(w, "\nSTORE\tORDERS\tPAID\tREDEEMED\tUNDONE\tTAKINGS")
	for _, s := range takings.ByCurrency {
		row("all", s)
	}
	for _, s := range takings.ByStore {
		if s.Store == "" {
			row("none named", s.Sum)
		} else {
			row(strconv.Quote(s.Store), s.Sum)
		}
	}
	if takings.LeftOut > 0 {
		fmt.Fprintf(w, "and %d more\n", takings.LeftOut)
	}
}

func writeAddresses(w io.Writer, shared []report.AddressTally) {
	if len(shared) > 0 {
		fmt.Fprintln(w, "\nADDRESS HASH\tACCOUNTS")
	}
	for _, a := range shared {
		fmt.Fprintf(w, "%s\t%d\n", a.Hash, a.Accounts)
	}
}

// money writes an amount of minor units in the currency of a sum, as in 12.50 EUR.
func money(amount int64, s report.Sum) string {
	if s.Currency == "" {
		return "-"
	}
	minorUnits := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(s.Decimals)), nil)
	return new(big.Rat).SetFrac(big.NewInt(amount), minorUnits).FloatString(s.Decimals) + " " + s.Currency
}

func writeSellOuts(w io.Writer, sellOuts []report.SellOut, zone *time.Location) {
	if len(sellOuts) > 0 {
		fmt.Fprintln(w, "\nOPENING\tAT\tSOLD OUT IN\tCLAIMED")
	}
	for _, s := range sellOuts {
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\n", s.After, s.OpenedAt.In(zone).Format(time.RFC3339), s.SoldOutAt.Sub(s.OpenedAt), s.Claimed)
	}
}

// writeSeries draws a series as bars, and joins steps until it fits a screen. Rows in which nothing happened are left out.
func writeSeries(w io.Writer, title string, series report.Series, zone *time.Location) {
	const mostRows, longestBar = 20, 40
	if len(series.Steps) == 0 {
		return
	}
	joined := (len(series.Steps) + mostRows - 1) / mostRows
	var rows []report.Step
	most := int64(1)
	for steps := range slices.Chunk(series.Steps, joined) {
		row := report.Step{At: steps[0].At}
		for _, step := range steps {
			row.Won, row.Returned, row.Claimed = row.Won+step.Won, row.Returned+step.Returned, step.Claimed
		}
		if row.Won+row.Returned > 0 {
			rows, most = append(rows, row), max(most, row.Won)
		}
	}
	fmt.Fprintf(w, "\n%s, BY %s\tWON\tRETURNED\tCLAIMED\t\n", title, time.Duration(int64(joined)*series.Seconds)*time.Second)
	for _, row := range rows {
		bar := strings.Repeat("#", int((row.Won*longestBar+most-1)/most))
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%s\n", row.At.In(zone).Format(time.RFC3339), row.Won, row.Returned, row.Claimed, bar)
	}
}

func writeGroup(w io.Writer, group *report.Group) {
	fmt.Fprintf(w, "\nGROUP %q\tALL CLAIMS\tSTANDING\tREDEEMED\tUNCLAIMED\tSOLD OUT IN\tTAKINGS\n", group.Name)
	for _, m := range group.Members {
		soldOutIn := "-"
		if m.SellOut != nil {
			soldOutIn = m.SellOut.SoldOutAt.Sub(m.SellOut.OpenedAt).String()
		}
		var takings []string
		for _, s := range m.Takings {
			takings = append(takings, money(s.Amount, s))
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%s\t%s\n",
			m.Coupon, m.Claims, m.Standing, m.ByStatus[ledger.Redeemed], m.Unclaimed, soldOutIn, strings.Join(takings, ", "))
	}
	if group.LeftOut > 0 {
		fmt.Fprintf(w, "and %d more\n", group.LeftOut)
	}
}
