package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/auth"
)

func tokenCommand() *cobra.Command {
	var ttl time.Duration
	cmd := &cobra.Command{
		Use:   "token USER",
		Short: "Make a shopper's JWT, for trying things",
		Long: "Make a shopper's JWT from DOORBUSTER_JWT_SECRET, with DOORBUSTER_JWT_ISSUER and\n" +
			"DOORBUSTER_JWT_AUDIENCE if they are set. No server is called.",
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().DurationVar(&ttl, "ttl", time.Hour, "how long it is valid")
	r := addRemote(cmd)
	cmd.Flag("url").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if ttl <= 0 {
			return errors.New("--ttl must be positive, like 15m")
		}
		secret, err := r.secret("DOORBUSTER_JWT_SECRET", "jwt")
		if err != nil {
			return err
		}
		token, err := auth.SignToken(secret, args[0], ttl, os.Getenv("DOORBUSTER_JWT_ISSUER"), os.Getenv("DOORBUSTER_JWT_AUDIENCE"))
		if err != nil {
			return err
		}
		return call{remote: r, cmd: cmd}.print(map[string]string{"token": token}, func(w io.Writer) { fmt.Fprintln(w, token) })
	}
	return cmd
}
