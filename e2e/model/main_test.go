// Package model looks for faults where two features meet. It draws random requests from every route
// that changes something, and compares the answers and the ledger with a model of the manual.
//
// The model shares no code with the product. It decides each request before that is sent, and
// learns from the product only what the manual lets it choose: ids, and which unit a claim gets.
package model

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"doorbuster/internal/testbed"
)

const (
	defaultSeeds = 3
	defaultSteps = 400
	// sitesAtOnce is more than the cores, since a run mostly waits for the worker's next pass.
	sitesAtOnce = 8
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds to try, from -seed on")
	steps     = flag.Int("steps", defaultSteps, "how many steps each seed takes")
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"USER_RATE": "off", "ADDRESS_RATE": "off", "TRUSTED_PROXIES": "127.0.0.1/32",
		"CHECK_IN_POINTS": fmt.Sprint(checkInPoints), "TIME_ZONE": zoneAtNoon(),
	} {
		if err := os.Setenv("DOORBUSTER_"+name, value); err != nil {
			log.Fatal(err)
		}
	}
	testbed.Main(m)
}

// zoneAtNoon returns a time zone in which no day ends during the test.
func zoneAtNoon() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

func TestProductAgreesWithTheModel(t *testing.T) {
	var (
		running   sync.WaitGroup
		places    = make(chan struct{}, sitesAtOnce)
		succeeded = make([]map[string]bool, *seeds)
	)
	for i := range *seeds {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			t.Run(fmt.Sprint("seed ", *firstSeed+i), func(t *testing.T) {
				w := newWorld(t, *firstSeed+i, bySeed(*firstSeed+i))
				w.run(*steps)
				succeeded[i] = w.succeeded
			})
		})
	}
	running.Wait()
	if t.Failed() || *seeds < defaultSeeds || *steps < defaultSteps {
		return
	}
	for _, route := range drawnRoutes() {
		if !slices.ContainsFunc(succeeded, func(inSeed map[string]bool) bool { return inSeed[route] }) {
			t.Errorf("%s never succeeded: aim its move better", route)
		}
	}
}
