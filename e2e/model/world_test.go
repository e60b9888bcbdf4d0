package model

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const stepsBetweenReviews = 100

// moves are all that can happen in a step.
var moves = slices.Concat(
	[]move{claimMove}, quanMoves, orderMoves, checkoutMoves, reservationMoves, supportMoves, jobMoves, entryMoves, drawMoves, couponMoves, batchMoves,
	pointMoves, audienceMoves, privacyMoves, sideMoves, clockMoves, faultMoves, guestMoves,
)

// A move is drawn in proportion to its weight. It takes no step if it finds nothing to act on.
type move struct {
	weight int
	route  string
	take   func(*world)
}

// calls makes a move of a function that draws a request for a route, or nil.
func calls(weight int, route string, draw func(*world) *request) move {
	return move{weight, route, func(w *world) {
		if r := draw(w); r != nil {
			r.route = route
			w.sendFirst(r)
		}
	}}
}

// happens makes a move of something that is no new request. It starts its step with [world.step].
func happens(weight int, take func(*world)) move { return move{weight: weight, take: take} }

// world is one seed's run: an installation, and the model of it.
type world struct {
	shop
	t         *testing.T
	site      *rig.Site
	api       *rig.API
	smtp      *testbed.SMTPServer
	random    *rand.Rand
	succeeded map[string]bool // by route

	story   []string   // a line for each step
	sent    []*request // to be repeated
	names   int        // the last number in a name
	awaited error      // what the product has yet to put right

	putRedisBack     func() // to an earlier step
	mayRefuseFalsely bool
}

// setUp prepares a site before its programs start, and returns what to change in their settings.
type setUp func(*rig.Site) []rig.Adjustment

// bySeed gives every second site a key for codes, which must change no answer.
func bySeed(seed uint64) setUp {
	return func(site *rig.Site) []rig.Adjustment {
		if seed%2 == 0 {
			site.UseKeys(rig.CodeKey)
		}
		return nil
	}
}

func newWorld(t *testing.T, seed uint64, prepare setUp) *world {
	w := &world{shop: newShop(), t: t, random: rand.New(rand.NewPCG(seed, 0)), succeeded: map[string]bool{}}
	t.Cleanup(func() {
		if t.Failed() || testing.Verbose() {
			t.Logf("the steps:\n%s", strings.Join(w.story, "\n"))
		}
		if t.Failed() {
			w.report(seed)
		}
	})
	w.site = rig.New(quiet{t})
	w.smtp = w.site.Mail()
	adjust := prepare(w.site)
	w.api = w.site.Serve(adjust...)
	w.site.Work(adjust...)
	return w
}

func (w *world) run(steps int) {
	var bag []move
	for _, m := range moves {
		bag = append(bag, slices.Repeat([]move{m}, m.weight)...)
	}
	for reviewed := 0; len(w.story) < steps; {
		m := pick(w, bag...)
		if owed := where(moves, w.owes); len(owed) > 0 && w.oneIn(8) {
			m = pick(w, owed...)
		}
		m.take(w)
		if len(w.story) >= reviewed+stepsBetweenReviews {
			w.review()
			reviewed = len(w.story)
		}
	}
	w.review()
}

// owes reports whether a move's route has yet to succeed. Such moves are favoured, so that a short run has rare ones too.
func (w *world) owes(m move) bool { return m.route != "" && !w.succeeded[m.route] }

// step begins a step, and tells what it does.
func (w *world) step(what string) {
	w.story = append(w.story, fmt.Sprintf("%4d  %s", len(w.story)+1, what))
}

// remark adds to the story of the present step.
func (w *world) remark(what string) { w.story[len(w.story)-1] += what }

func (w *world) report(seed uint64) {
	if w.awaited != nil {
		w.t.Log(w.awaited)
	}
	w.t.Logf("seed %d fails at step %d; to repeat it:\ngo test ./e2e/model -run Agrees -seed %[1]d -seeds 1 -steps %[2]d", seed, len(w.story))
}

// name returns a name that is new in this run.
func (w *world) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// pick returns one of some things, or the zero value if there are none.
func pick[T any](w *world, among ...T) (one T) {
	if len(among) == 0 {
		return one
	}
	return among[w.random.IntN(len(among))]
}

// aim mostly picks a thing that suits a move, and now and then any, so that refusals are tried too.
func aim[T any](w *world, among []T, suits func(T) bool) T {
	if w.oneIn(8) {
		return pick(w, among...)
	}
	return pick(w, where(among, suits)...)
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}

// quiet keeps the programs' routine lines out of a failure's report.
type quiet struct{ testing.TB }

func (q quiet) Output() io.Writer { return q }

func (q quiet) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("level=INFO")) {
		return len(line), nil
	}
	return q.TB.Output().Write(line)
}
