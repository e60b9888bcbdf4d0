package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin/resume"
	"doorbuster/internal/ledger/era"
)

func resumeCommand() *cobra.Command {
	var options resume.Options
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Go on after PostgreSQL has gone back in time, and say what was lost",
		Args:  cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&options.NothingLost, "nothing-lost", false, "the database was moved on purpose while no program ran, so set nothing aside")
	cmd.Flags().BoolVar(&options.Replay, "replay", false, "keep sales and checkout closed until the next resume, so that the shop can replay its calls")
	cmd.RunE = addRemote(cmd).asAdmin(func(ctx context.Context, c call, _ []string) error {
		var outcome resume.Outcome
		if err := c.Do(ctx, http.MethodPost, "/v1/admin/resume", options, &outcome); err != nil {
			return err
		}
		return c.print(outcome, func(w io.Writer) { writeOutcome(w, outcome, options) })
	})
	return cmd
}

func writeOutcome(w io.Writer, o resume.Outcome, options resume.Options) {
	if options.NothingLost && o.State == era.Running && len(o.Coupons) == 0 {
		fmt.Fprintln(w, "Sales and checkout are open.")
		return
	}
	fmt.Fprintf(w, "PostgreSQL may have lost what happened after %s: %s.\n", o.LostAfter.Format(time.RFC3339), o.Cause)
	if len(o.Coupons) > 0 {
		writeLosses(w, o.Coupons)
	}
	fmt.Fprintln(w, "Redemptions, payments, cancellations, points, erasures and edits from after that time must be made again.")
	if o.State == era.Replaying {
		fmt.Fprintf(w, "Only staff, and calls with the header \"%s: true\", are served. Once they are done, run `doorbuster resume`.\n", era.ReplayHeader)
	} else {
		fmt.Fprintln(w, "Sales and checkout are open.")
	}
}

func writeLosses(w io.Writer, losses []resume.Loss) {
	var lost, setAside int64
	fmt.Fprintln(w, "COUPON\tRECOVERED\tLOST\tSET ASIDE\tUNPAID")
	for _, l := range losses {
		name := l.Coupon
		if l.Missing {
			name += " (missing)"
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\n", name, l.Recovered, l.Lost, l.SetAside, l.Unpaid)
		lost, setAside = lost+l.Lost, setAside+l.SetAside
	}
	if lost > 0 {
		fmt.Fprintln(w, "The codes of the lost claims were shown. Do not upload a file again that PostgreSQL has lost.")
	}
	if setAside > 0 {
		fmt.Fprintln(w, "Units that are set aside may have been sold. Upload new codes, or take the risk with `doorbuster restock`.")
	}
}
