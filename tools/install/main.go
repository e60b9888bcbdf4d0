// Command install installs those of the named programs that are missing.
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	"doorbuster/internal/store/localstack"
)

var known = map[string]localstack.Program{
	"redis":    localstack.RedisProgram,
	"postgres": localstack.PostgresProgram,
	"cc":       localstack.CompilerProgram,
	"luacheck": localstack.LuacheckProgram,
	"node":     localstack.NodeProgram,
}

func main() {
	log.SetFlags(0)
	if err := install(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func install(names []string) error {
	var programs []localstack.Program
	for _, name := range names {
		program, ok := known[name]
		if !ok {
			return fmt.Errorf("unknown program %q; choose from %v", name, slices.Sorted(maps.Keys(known)))
		}
		programs = append(programs, program)
	}
	return localstack.Install(context.Background(), os.Stderr, programs...)
}
