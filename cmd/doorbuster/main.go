// Command doorbuster is the operator's tool, and runs a whole stack for development.
package main

import (
	"os"

	"doorbuster/internal/cli"
)

func main() { os.Exit(cli.Main()) }
