// Package cli owns the doorbuster command: one file per subcommand, each listed
// in New. Results go to standard output, and everything else to standard error.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"doorbuster/internal/app"
	"doorbuster/internal/kit/buildinfo"
)

// New returns the root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:               "doorbuster",
		Short:             "Run and operate flash sales",
		Version:           buildinfo.Version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return app.ReadSecretFiles() },
	}
	root.AddCommand(
		benchCommand(),
		devCommand(),
		migrateCommand(),
		readyCommand(),
		versionCommand(),
	)
	root.AddCommand(clientCommands()...)
	root.AddCommand(upkeepCommands()...)
	return root
}

// Main runs the process's command line and returns its exit status. The first
// signal cancels the command's context, and a second ends the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if err := New().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "doorbuster:", err)
		return 1
	}
	return 0
}
