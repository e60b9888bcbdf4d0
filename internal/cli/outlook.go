package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"doorbuster/internal/admin"
	"doorbuster/internal/coupon"
)

var eventWords = map[coupon.EventKind]string{
	coupon.EventEntriesOpen:  "Entries open",
	coupon.EventEarlyAccess:  "Early access opens",
	coupon.EventEntriesClose: "Entries close",
	coupon.EventOpens:        "The sale opens",
	coupon.EventDraw:         "The draw is",
	coupon.EventRound:        "The next round opens",
	coupon.EventEnds:         "The sale ends",
	coupon.EventCodesExpire:  "Its codes stop working",
}

func (c call) isSet(flag string) bool { return c.cmd.Flag(flag).Value.String() == "true" }

// nextUp returns a coupon's next event as one word, so that the columns of a table can be counted.
func nextUp(view admin.View) string {
	if len(view.NextEvents) == 0 {
		return "-"
	}
	return fmt.Sprintf("%s@%s", view.NextEvents[0].Kind, view.NextEvents[0].At.Format(time.RFC3339))
}

// writeOutlook says what will happen, and until the first claim also whether the coupon is ready.
func writeOutlook(w io.Writer, view admin.View) {
	for _, event := range view.NextEvents {
		fmt.Fprintf(w, "%s at %s.\n", eventWords[event.Kind], event.At.Format(time.RFC3339))
	}
	if view.ArchivedAt != nil || view.State != coupon.Upcoming && view.Stock.Claimed > 0 {
		return
	}
	if view.Ready {
		fmt.Fprintln(w, "It is ready for the sale.")
	}
	for _, check := range view.Checks {
		if !check.Passed {
			fmt.Fprintln(w, "Not ready:", check.Detail)
		}
	}
}

func (c call) writePreview(w io.Writer, p admin.Preview) {
	c.writeCoupon(w, p.Coupon)
	for _, effect := range p.Effects {
		fmt.Fprintln(w, effect.Detail)
	}
	fmt.Fprintln(w, "Nothing was stored.")
}

// agreeToEffects says what an edit will do at once. At a terminal it then asks whether to go on; a script is not held up.
func (c call) agreeToEffects(ctx context.Context, r request) error {
	var p admin.Preview
	if c.Do(ctx, r.method, r.path, r.body, &p) != nil {
		return nil //nolint:nilerr // the edit itself gives the refusal, and an archived coupon's has no preview
	}
	for _, effect := range p.Effects {
		c.warn([]string{effect.Detail})
	}
	keyboard, isFile := c.cmd.InOrStdin().(*os.File)
	if len(p.Effects) == 0 || c.isSet("yes") || c.json || !isFile || !term.IsTerminal(int(keyboard.Fd())) {
		return nil
	}
	fmt.Fprint(c.cmd.ErrOrStderr(), "Save the edit? [y/N] ")
	answer, _ := bufio.NewReader(keyboard).ReadString('\n') // no answer means no
	if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y") {
		return errors.New("nothing was changed")
	}
	return nil
}
