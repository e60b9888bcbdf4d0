package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/store"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Say which build this is",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "doorbuster %s (schema %d, %s, %s/%s)\n",
				buildinfo.Version(), store.LatestSchema(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
