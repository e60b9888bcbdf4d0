package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin/support"
)

func claimCommand() *cobra.Command {
	group := commandGroup("claim", "See what became of a claim, and put it right")
	r := addRemote(group)
	find := &cobra.Command{Use: "find TEXT", Short: "Show the claims of a user, a code, an order or a claim's id", Args: cobra.ExactArgs(1), RunE: r.asAdmin(findClaims)}
	release := &cobra.Command{Use: "release CLAIM", Short: "End the reservation of a claim's code", Args: cobra.ExactArgs(1), RunE: r.asAdmin(releaseClaim)}
	release.Flags().String("order-ref", "", "leave the reservation alone unless it is this order's")
	extend := &cobra.Command{Use: "extend CLAIM", Short: "Let a claim's code work for longer", Args: cobra.ExactArgs(1), RunE: r.asAdmin(extendClaim)}
	extend.Flags().String("valid-until", "", "the new end, like 2027-03-01T10:00:00+01:00")
	_ = extend.MarkFlagRequired("valid-until") // the flag exists
	for _, change := range []*cobra.Command{release, extend} {
		change.Flags().String("reason", "", "why, for the action log and the claim's history")
		_ = change.MarkFlagRequired("reason") // the flag exists
	}
	group.AddCommand(find, release, extend)
	return group
}

func findClaims(ctx context.Context, c call, args []string) error {
	return relay(ctx, c, request{http.MethodPost, "/v1/admin/find", map[string]string{"text": args[0]}}, func(w io.Writer, found support.Found) {
		if len(found.Claims) == 0 {
			fmt.Fprintln(w, "No claim was found.")
		}
		for _, one := range found.Claims {
			writeCase(w, one)
		}
	})
}

func releaseClaim(ctx context.Context, c call, args []string) error {
	body := map[string]string{"reason": c.cmd.Flag("reason").Value.String(), "order_ref": c.cmd.Flag("order-ref").Value.String()}
	return relay(ctx, c, request{http.MethodPost, claimURL(args[0]) + "/release", body}, writeCase)
}

func extendClaim(ctx context.Context, c call, args []string) error {
	body := struct {
		Reason     string          `json:"reason"`
		ValidUntil json.RawMessage `json:"valid_until"`
	}{c.cmd.Flag("reason").Value.String(), asTime(c.cmd.Flag("valid-until").Value.String())}
	return relay(ctx, c, request{http.MethodPost, claimURL(args[0]) + "/extend", body}, writeCase)
}

func claimURL(id string) string { return "/v1/admin/claims/" + url.PathEscape(id) }

func writeCase(w io.Writer, c support.Case) {
	fmt.Fprintf(w, "Claim %d of %s by %s: %s", c.ID, c.Coupon, c.User, c.Status)
	if c.OrderID != 0 {
		fmt.Fprintf(w, ", one of %d in order %d", c.Quantity, c.OrderID)
	}
	if c.Reserved() {
		fmt.Fprintf(w, ", reserved for %s until %s", c.ReservedFor, c.ReservedUntil.Format(time.RFC3339))
	}
	if !c.ValidUntil.IsZero() {
		fmt.Fprintf(w, ", valid until %s", c.ValidUntil.Format(time.RFC3339))
	}
	fmt.Fprintln(w)
	for _, e := range c.History {
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\n", e.At.Format(time.RFC3339), e.Event, e.By, e.OrderRef, e.Reason)
	}
}
