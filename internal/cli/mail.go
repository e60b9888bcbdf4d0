package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/cli/client"
	"doorbuster/internal/notify/mail"
)

func mailCommand() *cobra.Command {
	group := commandGroup("mail", "See what was mailed to a user, and send it again")
	r := addRemote(group)
	resend := &cobra.Command{Use: "resend MAIL", Short: "Send the mail with that id again", Args: cobra.ExactArgs(1), RunE: r.asAdmin(resendMail)}
	resend.Flags().String("reason", "", "why, for the action log")
	_ = resend.MarkFlagRequired("reason") // the flag exists
	group.AddCommand(&cobra.Command{Use: "list USER", Short: "List a user's mails, newest first", Args: cobra.ExactArgs(1), RunE: r.asAdmin(listMails)}, resend)
	return group
}

func listMails(ctx context.Context, c call, args []string) error {
	mails, err := client.List[mail.Mail](ctx, c.Client, "/v1/admin/users/"+url.PathEscape(args[0])+"/mails?")
	if err != nil {
		return err
	}
	return c.print(mails, func(w io.Writer) { writeMails(w, mails...) })
}

func resendMail(ctx context.Context, c call, args []string) error {
	body := map[string]string{"reason": c.cmd.Flag("reason").Value.String()}
	path := "/v1/admin/mails/" + url.PathEscape(args[0]) + "/resend"
	return relay(ctx, c, request{http.MethodPost, path, body}, func(w io.Writer, m mail.Mail) { writeMails(w, m) })
}

func writeMails(w io.Writer, mails ...mail.Mail) {
	fmt.Fprintln(w, "ID\tCREATED\tCOUPON\tKIND\tSTATUS\tATTEMPTS\tDETAIL")
	for _, m := range mails {
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\t%d\t%s\n", m.ID, m.CreatedAt.Format(time.RFC3339), m.Coupon, m.Kind, m.Status, m.Attempts, m.Detail)
	}
}
