// Command bench measures Doorbuster as shipped, beside baselines, on private
// servers. It prints the figures of docs/operating/performance.md, each with its target.
//
// Any failure ends the run: a figure from a run that lost or doubled a claim
// would mean nothing. The helpers therefore panic instead of returning errors.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// measurements each start from empty servers.
var measurements = []struct {
	name string
	long bool
	run  func(*site)
}{
	{"core", false, measureCore},
	{"spread", false, measureSpread},
	{"http", false, measureHTTP},
	{"release", false, measureRelease},
	{"soldout", false, measureSoldOut},
	{"tokens", false, measureTokens},
	{"visit-cost", false, measureVisitCost},
	{"visit-opening", false, measureVisitOpening},
	{"visit-line", false, measureVisitLine},
	{"pressure", false, measurePressure},
	{"drain", false, measureDrain},
	{"upload", false, measureUpload},
	{"million", false, measureMillion},
	{"locks", false, measureLocks},
	{"aged", false, measureAged},
	{"entries", false, measureEntries},
	{"campaigns", false, measureCampaigns},
	{"checkout", false, measureCheckout},
	{"wallets", false, measureWallets},
	{"expiry", false, measureExpiry},
	{"mail", false, measureMail},
	{"lists", false, measureLists},
	{"sealed", false, measureSealed},
	{"batches", true, measureManyBatches},
	{"primaries", true, measurePrimaries},
	{"codes10m", true, measureManyCodes},
	{"ledger10m", true, measureLargeLedger},
}

var (
	only     = flag.String("only", "", "run the measurements whose names match this regular expression")
	long     = flag.Bool("long", false, "run the measurements of growth instead of the others")
	rounds   = flag.Int("rounds", 3, "take the median of this many")
	profiles = flag.String("profiles", "", "write CPU profiles of the API to this folder")
)

func main() {
	if role := os.Getenv(roleVariable); role != "" {
		serve(role)
		return
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("%s, %s/%s, %d cores; medians of %d\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds)
	fmt.Println("| what | Doorbuster | beside | result | target | met |\n|---|---|---|---|---|---|")
	chosen := regexp.MustCompile(*only)
	for _, m := range measurements {
		if chosen.MatchString(m.name) && (m.long == *long || *only != "") {
			began := time.Now()
			withSite(ctx, "", m.run)
			fmt.Fprintf(os.Stderr, "%s took %.0f s\n", m.name, time.Since(began).Seconds())
		}
	}
}

// alternate runs the sides in turn, so that all meet the same noise, and returns their medians.
func alternate(sides ...func() float64) []float64 {
	samples := make([][]float64, len(sides))
	for range *rounds {
		for i, side := range sides {
			runtime.GC()
			samples[i] = append(samples[i], side())
		}
	}
	medians := make([]float64, len(sides))
	for i := range sides {
		medians[i] = median(samples[i])
	}
	return medians
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func rate(n int, took time.Duration) float64 { return float64(n) / took.Seconds() }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}
