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
		Long: "Make a shopper's JWT from DOORBUSTER_JWT_SECRET, as the other DOORBUSTER_JWT_\n" +
			"settings ask for it. No server is called.",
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
		token, err := auth.Config{
			JWTSecret: secret, Issuer: os.Getenv("DOORBUSTER_JWT_ISSUER"), Audience: os.Getenv("DOORBUSTER_JWT_AUDIENCE"),
			UserClaim: os.Getenv("DOORBUSTER_JWT_USER_CLAIM"), AudienceClaim: os.Getenv("DOORBUSTER_JWT_AUDIENCE_CLAIM"),
		}.Sign(args[0], ttl)
		if err != nil {
			return err
		}
		return call{remote: r, cmd: cmd}.print(map[string]string{"token": token}, func(w io.Writer) { fmt.Fprintln(w, token) })
	}
	return cmd
}
