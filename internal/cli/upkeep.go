package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin"
	"doorbuster/internal/admin/audit"
)

func upkeepCommands() []*cobra.Command {
	return []*cobra.Command{
		auditCommand(),
		stockCommand("rebuild", "rebuilt", "Make a coupon's live stock afresh from the ledger; claims get 503 meanwhile"),
		stockCommand("restock", "restocked", "Put the units that were set aside back on sale, although their codes may have been seen"),
		resumeCommand(),
		sealCommand(),
		doctorCommand(),
	}
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit COUPON",
		Short: "Compare a coupon's live stock with the ledger, and fail on a finding; safe during a sale",
		Args:  cobra.ExactArgs(1),
	}
	cmd.RunE = addRemote(cmd).asAdmin(func(ctx context.Context, c call, args []string) error {
		var report audit.Report
		if err := c.Do(ctx, http.MethodGet, "/v1/admin/coupons/"+url.PathEscape(args[0])+"/audit", nil, &report); err != nil {
			return err
		}
		if err := c.print(report, func(w io.Writer) { writeAudit(w, report) }); err != nil || report.OK {
			return err
		}
		return errors.New("the audit has findings; `doorbuster rebuild " + report.Coupon + "` mends those that lie in Redis")
	})
	return cmd
}

func writeAudit(w io.Writer, r audit.Report) {
	if !r.OK {
		fmt.Fprintln(w, "KIND\tUNIT\tUSER\tCLAIM\tDETAIL")
	}
	for _, f := range r.Findings {
		unit, user, claim := "-", "-", "-"
		if f.Unit != nil {
			unit = strconv.FormatInt(*f.Unit, 10)
		}
		if f.User != "" {
			user = strconv.Quote(f.User)
		}
		if f.Claim != 0 {
			claim = strconv.FormatInt(f.Claim, 10)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", f.Kind, unit, user, claim, f.Detail)
	}
	for _, what := range r.Unchecked {
		fmt.Fprintf(w, "Too busy to check: %s.\n", what)
	}
	findings := strconv.Itoa(len(r.Findings))
	if r.Truncated {
		findings = "over " + findings
	}
	if r.SetAside > 0 {
		fmt.Fprintf(w, "Set aside, since they may have been shown: %d.\n", r.SetAside)
	}
	fmt.Fprintf(w, "%s: %d units, %d available, %d claimed; findings: %s\n", r.Coupon, r.Units, r.Available, r.Claimed, findings)
}

// stockCommand posts to the coupon's route of that name, and prints its stock.
func stockCommand(verb, done, summary string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " COUPON", Short: summary, Args: cobra.ExactArgs(1)}
	cmd.RunE = addRemote(cmd).asAdmin(func(ctx context.Context, c call, args []string) error {
		var view admin.View
		if err := c.Do(ctx, http.MethodPost, "/v1/admin/coupons/"+url.PathEscape(args[0])+"/"+verb, nil, &view); err != nil {
			return err
		}
		return c.print(view, func(w io.Writer) {
			fmt.Fprintf(w, "%s is %s: %d units, %d available, %d claimed\n", view.ID, done, view.Stock.Total, view.Stock.Available, view.Stock.Claimed)
		})
	})
	return cmd
}
