// Command imports checks that imports run down the table in layout.go, and that
// the table knows every top folder. Test files may import anything.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
)

func main() {
	log.SetFlags(0)
	list := exec.CommandContext(context.Background(), "go", "list", "-tags=chaos,upgrade", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		log.Fatalf("go list: %v", err)
	}
	ranks := parseLayers(layers)
	var packages, faults int
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		packages++
		for _, fault := range ranks.check(paths[0], paths[1:]) {
			log.Print(fault)
			faults++
		}
	}
	if faults > 0 {
		log.Fatal("the layers are in tools/imports/layout.go")
	}
	fmt.Printf("imports run downward in %d packages\n", packages)
}
