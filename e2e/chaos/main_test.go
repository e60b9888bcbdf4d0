//go:build chaos

// Package chaos breaks installations of real processes while a crowd shops in
// them. It records every answer, sells what is left, and judges that history
// against the ledger and the audit.
//
// Each scenario in which Redis loses data or fails over runs twice: the programs
// may call INFO, or they may not. The flag -info chooses one way for all scenarios.
//
// A seed fixes what each shopper does and when random faults strike, though not
// how the processes are scheduled.
package chaos

import (
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"testing"

	"doorbuster/internal/testbed"
)

var seed = flag.Uint64("seed", 1, "seed of the shoppers and of the random faults")

func TestMain(m *testing.M) { testbed.Main(m) }

// dice returns the random numbers of one actor, which no other actor disturbs.
func (s *sale) dice(actor string) *rand.Rand {
	h := fnv.New64a()
	h.Write([]byte(actor))
	return rand.New(rand.NewPCG(s.seed, h.Sum64()))
}
