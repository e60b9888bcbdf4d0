package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin"
	"doorbuster/internal/cli/client"
	"doorbuster/internal/coupon"
)

// couponFlags has a flag for each field of a coupon. The API judges the values.
var couponFlags = []struct {
	name, usage string
	encode      func(string) json.RawMessage // nil for a switch
}{
	{"name", "what shoppers see", asText},
	{"description", "the shop's own text", asText},
	{"image-url", "an https link to a picture of the deal", asText},
	{"use-url", "an https link to where a code is used, like https://shop.example/discount/{code}", asText},
	{"kind", "codes; counted, without codes; or shared, with one code for all", asText},
	{"code", "the one code of a shared coupon", asText},
	{"case-sensitive", "a and A differ in its codes", nil},
	{"starts-at", "when it opens, a `time` like 2027-03-01T10:00:00+01:00, or null", asTime},
	{"ends-at", "the `time` when it closes, or null", asTime},
	{"valid-until", "the `time` when its codes stop being redeemable, or null", asTime},
	{"valid-for-seconds", "the `number` of seconds from its claim in which a code can be redeemed", asJSON},
	{"group", "a user may hold only one of the coupons with the same group", asText},
	{"one-entry-per-group", "a user may wait in only one coupon of the group", nil},
	{"rounds", "stock in instalments, as `JSON` like " + `{"at": ["10:00", "20:00"], "days": ["sat", "sun"], ` +
		`"time_zone": "Europe/Berlin", "units": 500, "per_user_limit": 1}, or null`, asJSON},
	{"paused", "nobody can claim it", nil},
	{"listed", "show it in the public list", nil},
	{"guests", "whoever proves an e-mail address may claim or enter", nil},
	{"mail", "tell users whose ids are e-mail addresses what they got", nil},
	{"reveal", "has no effect", asText},
	{"claim-via", "any, or service: only the shop's backend may claim", asText},
	{"allocation", "first_come, line, raffle or waitlist", asText},
	{"entries-open-at", "the `time` when entries open, or null", asTime},
	{"entries-close-at", "the `time` when a raffle's entries close, or null", asTime},
	{"public-value-source", "where a raffle's public value will come from; its draw waits for that value", asText},
	{"per-user-limit", "the `number` of claims that one user may make", asJSON},
	{"per-ip-limit", "the `number` of claims that one address may win, or null", asJSON},
	{"max-rate", "the `number` of claims let through each second, or null", asJSON},
	{"points-cost", "the `number` of points that a claim costs", asJSON},
	{"hold-seconds", "the `number` of seconds that a claim waits for payment", asJSON},
	{"low-stock", "the `number` of units at which stock is low, or null", asJSON},
	{"shards", "the `number` of parts that its live stock has", asJSON},
	{"audience", "who may claim, as `JSON` like {\"any_of\": [\"gold\"]}, or null", asJSON},
	{"early-access", "an earlier start for an audience, as `JSON` like " +
		`{"audience": {"any_of": ["gold"]}, "starts_at": "2027-03-01T09:45:00+01:00"}, or null`, asJSON},
	{"metadata", "the shop's own `JSON`", asJSON},
}

func asJSON(value string) json.RawMessage { return json.RawMessage(value) }

func asText(value string) json.RawMessage {
	encoded, _ := json.Marshal(value) // any string can be encoded
	return encoded
}

func asTime(value string) json.RawMessage {
	if value == "null" {
		return asJSON(value)
	}
	return asText(value)
}

// fieldOf returns the API's name for a flag.
func fieldOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

func withCouponFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().SortFlags = false
	for _, f := range couponFlags {
		if f.encode == nil {
			cmd.Flags().Bool(f.name, false, f.usage)
		} else {
			cmd.Flags().String(f.name, "", f.usage)
		}
	}
	cmd.Flag("reveal").Hidden = true
	return cmd
}

// couponFields returns the fields whose flags were given.
func couponFields(cmd *cobra.Command) (map[string]json.RawMessage, error) {
	fields := make(map[string]json.RawMessage)
	for _, f := range couponFlags {
		flag := cmd.Flag(f.name)
		if !flag.Changed {
			continue
		}
		value := asJSON(flag.Value.String())
		if f.encode != nil {
			value = f.encode(flag.Value.String())
		}
		if !json.Valid(value) {
			return nil, fmt.Errorf("--%s takes %s", f.name, strings.ReplaceAll(f.usage, "`", ""))
		}
		fields[fieldOf(f.name)] = value
	}
	return fields, nil
}

func couponCommand() *cobra.Command {
	group := commandGroup("coupon", "Create, edit and list coupons")
	r := addRemote(group)
	list := &cobra.Command{Use: "list", Short: "List coupons with their stock", Args: cobra.NoArgs, RunE: r.asAdmin(listCoupons)}
	list.Flags().Bool("archived", false, "list the archived ones instead")
	list.Flags().String("group", "", "list only the coupons of this `group`")
	create := withCouponFlags(&cobra.Command{Use: "create ID", Short: "Create a coupon", Args: cobra.ExactArgs(1), RunE: r.asAdmin(createCoupon)})
	create.Flags().String("copy-of", "", "start from this `coupon`, without its stock, dates, group and pause")
	create.Flags().Bool("dry-run", false, "say what will happen, and store nothing")
	edit := withCouponFlags(&cobra.Command{Use: "edit ID", Short: "Change a coupon", Args: cobra.ExactArgs(1), RunE: r.asAdmin(editCoupon)})
	edit.Flags().Bool("dry-run", false, "say what the edit would do, and change nothing")
	edit.Flags().Bool("yes", false, "do not ask first, even at a terminal")
	group.AddCommand(
		create,
		edit,
		&cobra.Command{Use: "show ID", Short: "Show a coupon's state and stock", Args: cobra.ExactArgs(1), RunE: r.asAdmin(showCoupon)},
		list,
	)
	return group
}

func createCoupon(ctx context.Context, c call, args []string) error {
	fields, err := couponFields(c.cmd)
	if err != nil {
		return err
	}
	fields["id"] = asText(args[0])
	if original := c.cmd.Flag("copy-of"); original.Changed {
		fields["copy_of"] = asText(original.Value.String())
	} else if fields["name"] == nil {
		fields["name"] = fields["id"]
	}
	if c.isSet("dry-run") {
		return relay(ctx, c, request{http.MethodPost, "/v1/admin/previews", fields}, c.writePreview)
	}
	return relay(ctx, c, request{http.MethodPost, "/v1/admin/coupons", fields}, c.writeCoupon)
}

func editCoupon(ctx context.Context, c call, args []string) error {
	fields, err := couponFields(c.cmd)
	if err != nil {
		return err
	}
	if len(fields) == 0 {
		return errors.New("say what to change, like --paused or --paused=false")
	}
	preview := request{http.MethodPost, couponURL(args[0]) + "/preview", fields}
	if c.isSet("dry-run") {
		return relay(ctx, c, preview, c.writePreview)
	}
	if onlyPauses := len(fields) == 1 && fields["paused"] != nil; !onlyPauses {
		if err := c.agreeToEffects(ctx, preview); err != nil {
			return err
		}
	}
	return relay(ctx, c, request{http.MethodPatch, couponURL(args[0]), fields}, c.writeCoupon)
}

func showCoupon(ctx context.Context, c call, args []string) error {
	return relay(ctx, c, request{http.MethodGet, couponURL(args[0]), nil}, c.writeCoupon)
}

func listCoupons(ctx context.Context, c call, _ []string) error {
	views, err := client.List[admin.View](ctx, c.Client, "/v1/admin/coupons?"+c.queryOf("archived", "group").Encode())
	if err != nil {
		return err
	}
	return c.print(views, func(w io.Writer) { writeCoupons(w, views...) })
}

func (c call) writeCoupon(w io.Writer, view admin.View) {
	writeCoupons(w, view)
	if view.Allocation != coupon.FirstCome {
		fmt.Fprintf(w, "It is a %s with %d entrants, served up to position %d.\n", view.Allocation, view.Entrants, view.Serving)
	}
	writeOutlook(w, view)
	c.warn(view.Warnings)
}

func writeCoupons(w io.Writer, views ...admin.View) {
	fmt.Fprintln(w, "ID\tSTATE\tAVAILABLE\tOFFLINE\tCLAIMED\tNEXT\tNAME")
	for _, v := range views {
		// Quoted, so that a name cannot break the table or steer the terminal.
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%d\t%s\t%s\n", v.ID, v.State, v.Stock.Available, v.Stock.Offline, v.Stock.Claimed, nextUp(v), strconv.Quote(v.Name))
	}
}
