package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin"
	"doorbuster/internal/auth"
	"doorbuster/internal/cli/client"
)

const keysURL = "/v1/admin/keys"

func keyCommand() *cobra.Command {
	group := commandGroup("key", "Issue, list and revoke named keys")
	r := addRemote(group)
	var terms admin.KeyTerms
	var expiry time.Time
	issue := &cobra.Command{Use: "issue NAME", Short: "Issue a key, and print it this once", Args: cobra.ExactArgs(1)}
	issue.Flags().StringVar((*string)(&terms.Role), "role", string(auth.Viewer), "viewer, support, editor, owner, till or issuer")
	issue.Flags().StringSliceVar(&terms.Coupons, "coupons", nil, "only these ids and prefixes, like 'brand-a-*,spring'; by default the whole installation")
	issue.Flags().TimeVar(&expiry, "expires-at", time.Time{}, []string{time.RFC3339}, "the `time` at which it stops working, like 2027-03-01T00:00:00+01:00")
	issue.RunE = r.asAdmin(func(ctx context.Context, c call, args []string) error {
		terms.Name = args[0]
		if c.cmd.Flag("expires-at").Changed {
			terms.ExpiresAt = &expiry
		}
		return relay(ctx, c, request{http.MethodPost, keysURL, terms}, func(w io.Writer, key admin.Key) { fmt.Fprintln(w, key.Secret) })
	})
	group.AddCommand(issue,
		&cobra.Command{Use: "list", Short: "List the keys, with when each was last used", Args: cobra.NoArgs, RunE: r.asAdmin(listKeys)},
		&cobra.Command{Use: "revoke KEY", Short: "Revoke the key with that id", Args: cobra.ExactArgs(1), RunE: r.asAdmin(revokeKey)},
	)
	return group
}

func listKeys(ctx context.Context, c call, _ []string) error {
	keys, err := client.List[admin.Key](ctx, c.Client, keysURL+"?")
	if err != nil {
		return err
	}
	return c.print(keys, func(w io.Writer) { writeKeys(w, keys...) })
}

func revokeKey(ctx context.Context, c call, args []string) error {
	return relay(ctx, c, request{http.MethodDelete, keysURL + "/" + url.PathEscape(args[0]), nil}, func(w io.Writer, key admin.Key) { writeKeys(w, key) })
}

func writeKeys(w io.Writer, keys ...admin.Key) {
	orNever := func(t *time.Time) string {
		if t == nil {
			return "never"
		}
		return t.Format(time.RFC3339)
	}
	fmt.Fprintln(w, "ID\tNAME\tROLE\tCOUPONS\tSTATE\tEXPIRES\tLAST USED")
	for _, k := range keys {
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\t%s\t%s\n", k.ID, k.Name, k.Role, k.Coupons, k.State, orNever(k.ExpiresAt), orNever(k.LastUsedAt))
	}
}
