package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/cli/dev"
)

const parentPollInterval = 200 * time.Millisecond

func devCommand() *cobra.Command {
	var (
		dir        string
		withParent bool
	)
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run Redis, PostgreSQL, the API and the worker, with a demo coupon",
		Long: "Run a private Redis and PostgreSQL, the API and the worker, with a demo coupon.\n" +
			"Missing server programs are installed. Keys are made on first use, unless\n" +
			"DOORBUSTER_ADMIN_KEY, DOORBUSTER_SERVICE_KEY or DOORBUSTER_JWT_SECRET gives them.\n" +
			"The API listens at DOORBUSTER_HTTP_ADDR, by default 127.0.0.1:8080.\n" +
			"Mail is caught and shown on a page, unless DOORBUSTER_SMTP_URL names a server.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDev(cmd, dir, withParent) },
	}
	command.PersistentFlags().StringVar(&dir, "data", ".data", "the folder that keeps the data and keys")
	command.Flags().BoolVar(&withParent, "stop-with-parent", false, "also stop when the parent process ends")
	command.AddCommand(devExecCommand(&dir), devSeedCommand(&dir), devMailCommand(&dir))
	return command
}

func runDev(cmd *cobra.Command, dir string, withParent bool) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	if withParent {
		go stopWhenOrphaned(ctx, os.Getppid(), stop)
	}
	err = dev.Stack{Dir: dir, Out: cmd.OutOrStdout()}.Run(ctx)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil // asked to stop while still starting
	}
	return err
}

// stopWhenOrphaned covers kill -9 of make, which then passes no signal on.
func stopWhenOrphaned(ctx context.Context, parent int, stop func()) {
	defer stop()
	for ctx.Err() == nil && os.Getppid() == parent {
		time.Sleep(parentPollInterval)
	}
}

func devExecCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "exec -- PROGRAM [ARGUMENT...]",
		Short: "Run a program with the folder's keys in its environment",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, argv []string) error {
			program, err := exec.LookPath(argv[0])
			if err != nil {
				return err
			}
			if err := dev.SupplyKeys(*dir); err != nil {
				return err
			}
			return fmt.Errorf("run %s: %w", program, syscall.Exec(program, argv, os.Environ()))
		},
	}
}

func devSeedCommand(dir *string) *cobra.Command {
	var public string
	var stay bool
	command := &cobra.Command{
		Use:   "seed URL",
		Short: "Make the demo coupon through a running API, and print commands to try",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := dev.SupplyKeys(*dir); err != nil {
				return err
			}
			if err := dev.API(args[0]).Seed(cmd.Context()); err != nil {
				return err
			}
			dev.API(cmp.Or(public, args[0])).Welcome(cmd.OutOrStdout())
			if stay {
				<-cmd.Context().Done()
			}
			return nil
		},
	}
	command.Flags().BoolVar(&stay, "stay", false, "then wait to be stopped, as a service must")
	command.Flags().StringVar(&public, "public-url", "", "the API's address in the printed commands, if not URL")
	return command
}

func devMailCommand(dir *string) *cobra.Command {
	var smtpAddr, pageAddr, host string
	command := &cobra.Command{
		Use:   "mail",
		Short: "Catch mail, and show it on a page",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			catcher, err := dev.ListenForMail(cmd.Context(), smtpAddr, pageAddr)
			if err == nil && host != "" {
				err = catcher.OfferTLS(*dir, host)
			}
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Mail is caught, and shown at", catcher.PageURL())
			return catcher.Serve(cmd.Context(), slog.Default())
		},
	}
	command.Flags().StringVar(&smtpAddr, "smtp", "127.0.0.1:2525", "the address that takes mail")
	command.Flags().StringVar(&pageAddr, "page", "127.0.0.1:8025", "the page's address; it asks for no key, so keep it private")
	command.Flags().StringVar(&host, "tls-host", "", "offer STARTTLS under this name, with the certificate mail.pem in --data")
	return command
}
