package cli

import (
	"github.com/spf13/cobra"

	"doorbuster/internal/cli/dev"
)

// readyCommand is the health check for an image that has no shell or curl.
func readyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ready URL",
		Short: "Succeed if the API or worker at URL is ready",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return dev.API(args[0]).Ready(cmd.Context()) },
	}
}
