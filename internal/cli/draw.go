package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/ledger/entry"
)

func drawCommand() *cobra.Command {
	group := commandGroup("draw", "Show, check or add to the draw of a line or a raffle")
	r := addRemote(group)
	verify := &cobra.Command{Use: "verify COUPON", Short: "Check a draw and print its order; needs no key", Args: cobra.ExactArgs(1), RunE: r.asAnybody(verifyDraw)}
	verify.Flags().String("commitment", "", "the commitment as you saw it before you entered")
	verify.Flags().String("entry", "", "print the position of the entry with this `id`")
	verify.Flags().Int("first", 10, "how many of the first entries to print")
	group.AddCommand(
		&cobra.Command{Use: "show COUPON", Short: "Show what is public of a draw; needs no key", Args: cobra.ExactArgs(1), RunE: r.asAnybody(showDraw)},
		&cobra.Command{Use: "value COUPON TEXT", Short: "Set a raffle's public value", Args: cobra.ExactArgs(2), RunE: r.asAdmin(setPublicValue)},
		verify,
	)
	return group
}

func drawURL(id string) string { return "/v1/coupons/" + url.PathEscape(id) + "/draw" }

func showDraw(ctx context.Context, c call, args []string) error {
	return relay(ctx, c, request{http.MethodGet, drawURL(args[0]), nil}, writeDraw)
}

func setPublicValue(ctx context.Context, c call, args []string) error {
	return relay(ctx, c, request{http.MethodPut, couponURL(args[0]) + "/draw", map[string]string{"public_value": args[1]}}, writeDraw)
}

func writeDraw(w io.Writer, d entry.Draw) {
	notYet := new("not yet")
	frozen := *notYet
	if d.FrozenAt != nil {
		frozen = d.FrozenAt.UTC().Format(time.RFC3339)
	} else if d.Digest != nil {
		frozen = "not recorded"
	}
	fmt.Fprintf(w, "commitment\t%s\nentries\t%d\nfrozen at\t%s\nentries digest\t%s\n", d.Commitment, d.Entries, frozen, *cmp.Or(d.Digest, notYet))
	fmt.Fprintf(w, "public value's source\t%q\npublic value\t%q\nsecret\t%s\n", d.Source, d.PublicValue, *cmp.Or(d.Secret, notYet))
}

// verification is a draw that has been checked.
type verification struct {
	entry.Draw
	Bound    bool     `json:"operator_bound"` // by a value from a source that was fixed before the first entry
	First    []string `json:"first"`
	Position int      `json:"position,omitzero"` // of the entry that was asked about
}

func verifyDraw(ctx context.Context, c call, args []string) error {
	var v verification
	if err := c.Do(ctx, http.MethodGet, drawURL(args[0]), nil, &v.Draw); err != nil {
		return err
	}
	if v.Secret == nil || v.Digest == nil {
		return fmt.Errorf("%s has not been drawn yet; keep its commitment, %s, for then", args[0], v.Commitment)
	}
	if seen := c.cmd.Flag("commitment").Value.String(); seen != "" && !strings.EqualFold(seen, v.Commitment) {
		return fmt.Errorf("the commitment has changed to %s", v.Commitment)
	}
	download, err := c.Stream(ctx, http.MethodGet, drawURL(args[0])+"/entries", nil)
	if err != nil {
		return err
	}
	defer download.Close()
	list, err := io.ReadAll(download)
	if err != nil {
		return fmt.Errorf("the list of entries is not complete: %w", err)
	}
	order, err := drawnOrder(v.Draw, string(list))
	if err != nil {
		return err
	}
	v.Bound = v.Source != "" && v.PublicValue != ""
	first, _ := c.cmd.Flags().GetInt("first") // it is defined
	asked := c.cmd.Flag("entry").Value.String()
	v.First, v.Position = order[:min(max(first, 0), len(order))], slices.Index(order, asked)+1
	if asked != "" && v.Position == 0 {
		return fmt.Errorf("entry %s is not in the draw: it came too late, was withdrawn in time, or has been left out", asked)
	}
	return c.print(v, v.write)
}

func (v verification) write(w io.Writer) {
	writeDraw(w, v.Draw)
	fmt.Fprintln(w, "The secret fits the commitment, and the list fits its digest.")
	if v.Bound {
		fmt.Fprintln(w, "The operator was bound, if the public value is what its source gave, and nobody could know it when the entries were frozen. Check both at the source.")
	} else {
		fmt.Fprintln(w, "The operator was not bound: the draw has no public value from a source named ahead, so whoever knew the secret could have steered it.")
	}
	for i, id := range v.First {
		fmt.Fprintf(w, "%d\t%s\n", i+1, id)
	}
	if v.Position > 0 {
		fmt.Fprintf(w, "The entry is at position %d.\n", v.Position)
	}
}

// drawnOrder checks a draw and works its order out, sharing no code with the server.
func drawnOrder(d entry.Draw, list string) ([]string, error) {
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	ids := strings.Fields(list)
	switch {
	case sum(*d.Secret) != d.Commitment:
		return nil, errors.New("the secret does not fit the commitment")
	case sum(list) != *d.Digest:
		return nil, errors.New("the list of entries does not fit its digest")
	case int64(len(ids)) != d.Entries:
		return nil, fmt.Errorf("the list has %d entries, and the draw says %d", len(ids), d.Entries)
	case !slices.IsSorted(ids) || len(slices.Compact(slices.Clone(ids))) < len(ids):
		return nil, errors.New("the list is not sorted, or has an entry twice")
	}
	keys := make(map[string]string, len(ids))
	for _, id := range ids {
		keys[id] = sum(*d.Secret + ":" + d.PublicValue + ":" + id)
	}
	slices.SortFunc(ids, func(a, b string) int { return strings.Compare(keys[a], keys[b]) })
	return ids, nil
}
