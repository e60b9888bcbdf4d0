package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"doorbuster/internal/app"
)

const progressEvery = time.Second

func sealCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "seal",
		Short: "Encrypt the stored codes and secrets with the first key in DOORBUSTER_CODE_KEY, or move them to it",
		Long: "Encrypt the stored codes and secrets with the first key in DOORBUSTER_CODE_KEY, or move them to it from the other keys there.\n" +
			"It needs the programs' DOORBUSTER_* settings. APIs and workers may run meanwhile if they have that key.\n" +
			"If it is cut off, run it again. A lost key is lost codes.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.ReadSettings()
			if err != nil {
				return err
			}
			var shown time.Time
			id, err := app.Seal(cmd.Context(), settings, settings.Logger(), func(part string, moved, of int64) {
				if moved == 0 || moved >= of || time.Since(shown) >= progressEvery {
					shown = time.Now()
					fmt.Fprintf(cmd.ErrOrStderr(), "%s: %d of %d\n", part, moved, of)
				}
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Everything is sealed with the key %s. A lost key is lost codes.\n", id)
			if len(settings.CodeKey) > 1 {
				fmt.Fprintln(cmd.OutOrStdout(), "The programs need only the first key now. Keep the others for as long as the backups that were made with them.")
			}
			return nil
		},
	}
}
