package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/app"
)

func doctorCommand() *cobra.Command {
	output := new(remote) // only for its way of printing
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Inspect the servers that the DOORBUSTER_* settings name, and say what to change",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.ReadSettings()
			if err != nil {
				return err
			}
			report, err := app.Examine(cmd.Context(), settings)
			if err != nil {
				return err
			}
			if err := (call{remote: output, cmd: cmd}).print(report, func(w io.Writer) { writeChecks(w, report.Checks) }); err != nil || report.OK {
				return err
			}
			return errors.New("the installation failed a check")
		},
	}
	cmd.Flags().BoolVar(&output.json, "json", false, "print JSON, for scripts")
	return cmd
}

func writeChecks(w io.Writer, checks []doctor.Check) {
	for _, c := range checks {
		oneLine := strings.Join(strings.Fields(c.Detail), " ") // a driver's error can have several
		fmt.Fprintf(w, "%s\t%s\t%s\n", c.Status, strings.TrimSpace(c.Name+" "+c.Server), oneLine)
		if c.Advice != "" {
			fmt.Fprintf(w, "\t\t-> %s\n", c.Advice)
		}
	}
}
