package stock

import (
	"context"
	"fmt"
	"slices"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/wire"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

// ReservationLasts is how long a reserved place is kept. It is longer than a call of the claim script can take, and bounds how long a
// crashed API keeps the place from other claims.
const ReservationLasts = callTimeout + 3*time.Second

const maxCapCall = 128

var capReserve = lua.Script("cap_reserve")

// Place is one of the places that per_ip_limit allows an address, with the claim that takes it.
type Place struct {
	Address int64 `json:"address"`
	Claim   int64 `json:"claim"`
}

func (p Place) encode() []byte { return wire.AppendInt(wire.AppendInt(nil, 8, p.Address), 8, p.Claim) }

// Room is the answer to a reservation.
type Room byte

// The answers.
const (
	Reserved  Room = 'Y'
	NoRoom    Room = 'C'
	Undecided Room = 'B' // the cap is full, but some of its places are reserved for claims that may still lose
)

// Caps counts each address's claims of a coupon. The counts belong to the
// coupon's first shard: its ops correct them and its reconcile rebuilds them.
type Caps struct {
	rdb   *store.Redis
	lanes [Lanes]*gather.Loader[capRequest, Room]
}

type capRequest struct {
	coupon string
	verb   string
	place  Place
	others []int64 // the further claims of an order, which have the same address
	limit  int
}

func (r capRequest) places() []byte {
	b := r.place.encode()
	for _, id := range r.others {
		b = append(b, Place{r.place.Address, id}.encode()...)
	}
	return b
}

// NewCaps returns the caps in rdb.
func NewCaps(rdb *store.Redis) *Caps {
	c := &Caps{rdb: rdb}
	for lane := range c.lanes {
		c.lanes[lane] = gather.New(callTimeout, c.send)
	}
	return c
}

// Reserve holds a place for a claim that is about to be tried, and one for each of the other claims of its order. It holds all or none.
func (c *Caps) Reserve(ctx context.Context, coupon string, place Place, others []int64, limit int) (Room, error) {
	return c.ask(ctx, capRequest{coupon, "r", place, others, limit})
}

// EndReservation keeps a reserved place or gives it back. If this fails the reservation
// runs out, and the drain keeps the place of a claim that won.
func (c *Caps) EndReservation(ctx context.Context, coupon string, place Place, others []int64, keep bool) {
	verb := "d"
	if keep {
		verb = "k"
	}
	_, _ = c.ask(context.WithoutCancel(ctx), capRequest{coupon: coupon, verb: verb, place: place, others: others})
}

func (c *Caps) ask(ctx context.Context, r capRequest) (Room, error) {
	return c.lanes[Shard{Coupon: r.coupon}.Lane()].Get(ctx, r)
}

func (c *Caps) send(ctx context.Context, requests []capRequest) ([]Room, error) {
	byCoupon := make(map[string][]int)
	for i, r := range requests {
		byCoupon[r.coupon] = append(byCoupon[r.coupon], i)
	}
	rooms := make([]Room, len(requests))
	for coupon, all := range byCoupon {
		for indexes := range slices.Chunk(all, maxCapCall) {
			args := []any{ReservationLasts.Milliseconds()}
			for _, i := range indexes {
				args = append(args, requests[i].verb, requests[i].places(), requests[i].limit)
			}
			answers, err := capReserve.Run(ctx, c.rdb, Shard{Coupon: coupon}.capKeys(), args...).Text()
			if err != nil {
				return nil, fmt.Errorf("count addresses of %s: %w", coupon, err)
			}
			for n, i := range indexes {
				rooms[i] = Room(answers[n])
			}
		}
	}
	return rooms, nil
}
