package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"doorbuster/internal/cli/rehearse"
	"doorbuster/internal/coupon"
)

func benchCommand() *cobra.Command {
	var sale rehearse.Sale
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Rehearse a sale on this installation",
		Long: "Rehearse a sale: make a throwaway coupon, rush it with made-up users, audit it, and remove its codes and\n" +
			"claims. It needs the admin key and the service key, and loads the servers as a real sale would.",
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.IntVar(&sale.Codes, "codes", 50_000, "codes on sale")
	flags.IntVar(&sale.Users, "users", 100_000, "users, who each claim or enter once")
	flags.IntVar(&sale.Connections, "connections", 256, "requests in flight")
	flags.IntVar(&sale.Shards, "shards", 1, "the coupon's shards")
	flags.String("reveal", "", "has no effect")
	flags.Lookup("reveal").Hidden = true
	flags.StringVar(&sale.Allocation, "allocation", coupon.FirstCome, "first_come; or line, raffle or waitlist, whose users enter and are then served")
	flags.Float64Var(&sale.Rate, "rate", 0, "requests a second; 0 for as many as the API takes")
	flags.DurationVar(&sale.Visit, "visit", 0, "replay all that the widget requests, for this long before the opening and after it")
	flags.Lookup("visit").NoOptDefVal = "1m"
	flags.StringVar(&sale.Origin, "origin", "https://shop.example", "with --visit: the origin of the page that shows the widget")
	cmd.MarkFlagsMutuallyExclusive("visit", "rate")
	cmd.RunE = addRemote(cmd).asAdmin(func(ctx context.Context, c call, _ []string) error { return c.rehearse(ctx, sale) })
	return cmd
}

func (c call) rehearse(ctx context.Context, sale rehearse.Sale) error {
	const mostUsers, mostVisits, longestVisit = 100_000_000, 1_000_000, 5 * time.Minute
	if sale.Users < 1 || sale.Users > mostUsers || sale.Connections < 1 || sale.Rate < 0 {
		return fmt.Errorf("--users must be from 1 to %d, --connections 1 or more, and --rate 0 or more", mostUsers)
	}
	if sale.Visit != 0 && (sale.Allocation != coupon.FirstCome || sale.Users > mostVisits || sale.Visit < time.Second || sale.Visit > longestVisit) {
		return fmt.Errorf("--visit replays a first_come sale, for at most %d users, and lasts from 1s to %s", mostVisits, longestVisit)
	}
	keys, err := c.secret("DOORBUSTER_SERVICE_KEY", "service")
	if err != nil {
		return err
	}
	key, _, _ := strings.Cut(keys, ",")
	sale.Admin, sale.ServiceKey, sale.Progress = c.Client, strings.TrimSpace(key), showProgress(c.cmd.ErrOrStderr())
	outcome, err := sale.Run(ctx)
	if err != nil {
		return err
	}
	if err := c.print(outcome, func(w io.Writer) { describeRehearsal(w, outcome) }); err != nil {
		return err
	}
	if !outcome.Sound() {
		return errors.New("the ledger and the answers disagree")
	}
	if outcome.Recorded == 0 {
		return errors.New("nobody got a unit; the answers say why")
	}
	return nil
}

func showProgress(w io.Writer) func(string, int, int) {
	var bar *progressbar.ProgressBar
	return func(stage string, answered, requests int) {
		if stage != "claiming" {
			fmt.Fprintln(w, stage+"…")
			return
		}
		if bar == nil {
			bar = progressbar.NewOptions(requests, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(stage),
				progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionOnCompletion(func() { fmt.Fprintln(w) }))
		}
		_ = bar.Set(answered) // only a display
	}
}

func describeRehearsal(w io.Writer, o rehearse.Outcome) {
	fmt.Fprintf(w, "answers a second\t%.0f\n", o.PerSecond)
	for _, answer := range slices.Sorted(maps.Keys(o.Answers)) {
		fmt.Fprintf(w, "%s\t%d\n", answer, o.Answers[answer])
	}
	for _, answer := range slices.Sorted(maps.Keys(o.Others)) {
		fmt.Fprintf(w, "other requests, %s\t%d\n", answer, o.Others[answer])
	}
	for _, percentile := range []string{"p50", "p90", "p99", "p99.9", "max"} {
		fmt.Fprintf(w, "latency %s\t%.1f ms\n", percentile, o.LatencyMillis[percentile])
	}
	fmt.Fprintf(w, "in the ledger\t%d, %.0f ms after the last answer\n", o.Recorded, o.DrainMillis)
	fmt.Fprintf(w, "audit\t%d findings\n", len(o.Findings))
	for _, finding := range o.Findings {
		fmt.Fprintf(w, "\t%s\n", finding)
	}
}
