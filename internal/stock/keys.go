// Package stock owns the live stock in Redis: its keys, its scripts, the
// batcher that carries claims to them, and the format of the queue.
//
// A sound shard proposes each unit once, and queues every proposal for the ledger,
// which decides. Redis knows units by their numbers alone, and everything here can
// be rebuilt from PostgreSQL.
package stock

import (
	"slices"
	"strconv"
	"strings"
)

// Channels carry hints that the scripts publish.
const (
	QueueChannel   = "doorbuster:queue"   // a lane's queue is no longer empty; the message is its key
	DrainedChannel = "doorbuster:drained" // items are in the ledger; ParseDrained reads the message
)

// Lanes is the number of lanes. It is part of the stored format.
const Lanes = 16

// laneTags are chosen so that their Cluster slots cover the key space evenly,
// with neighbouring lanes far apart: a coupon's shards sit in neighbouring
// lanes, and so on different primaries.
var laneTags = [Lanes]string{
	"{0aa}", "{1ba}", "{2da}", "{3fb}", "{4ba}", "{5aa}", "{6fb}", "{7da}",
	"{8dh}", "{9fc}", "{10db}", "{11fa}", "{12c}", "{13b}", "{14fa}", "{15db}",
}

// Lane is one hash tag, with its queue and the shards placed there.
type Lane int

// Queue returns the key of the lane's DB_QUEUE list.
func (l Lane) Queue() string { return "DB_QUEUE:" + laneTags[l] }

// Key returns a key in the lane's slot.
func (l Lane) Key(name string) string { return "doorbuster:" + laneTags[l] + ":" + name }

// backlog is a hash that counts the lane's queued claims by shard, and in all under backlogTotal.
func (l Lane) backlog() string { return l.Key("backlog") }

// owner names the installation that the lane belongs to.
func (l Lane) owner() string { return l.Key("installation") }

// mark is a hash with the lane's [Mark].
func (l Lane) mark() string { return l.Key("mark") }

const backlogTotal = "*"

// Shard is a part of one coupon's live stock, with the users who hash to it.
type Shard struct {
	Coupon string
	Index  int
}

// ShardOf returns the shard that serves user, when the coupon has that many.
func ShardOf(coupon, user string, shards int) Shard {
	if shards == 1 {
		return Shard{coupon, 0}
	}
	return Shard{coupon, int(hash(user) % uint32(shards))} //nolint:gosec // shards is at most 64
}

// ShardsOf returns a coupon's first n shards.
func ShardsOf(coupon string, n int) []Shard {
	shards := make([]Shard, n)
	for i := range shards {
		shards[i] = Shard{coupon, i}
	}
	return shards
}

// Lane returns the lane in which the shard is placed.
func (s Shard) Lane() Lane { return Lane((int(hash(s.Coupon)%Lanes) + s.Index) % Lanes) }

// String returns the shard's name in keys and in the backlog. Coupon ids hold no colon.
func (s Shard) String() string { return s.Coupon + ":" + strconv.Itoa(s.Index) }

func parseShard(name string) (Shard, bool) {
	coupon, index, _ := strings.Cut(name, ":")
	n, err := strconv.Atoi(index)
	return Shard{coupon, n}, err == nil
}

// Head returns the key of the shard's packed [Head].
func (s Shard) Head() string { return s.key("head") }

func (s Shard) terms() string { return s.key("terms") }

// Stock returns the key of the sorted set with the shard's spans. The lowest span is kept in the head instead.
func (s Shard) Stock() string { return s.key("stock") }

// Holders returns the key of the hash from each user to their live claims.
func (s Shard) Holders() string { return s.key("holders") }

func (s Shard) key(part string) string { return s.Lane().Key(s.String() + ":" + part) }

func (s Shard) capKeys() []string { return []string{s.key("places"), s.key("reserved")} }

// allKeys returns every key of the shard, and last that of the lane's owner.
func (s Shard) allKeys() []string {
	return slices.Concat([]string{s.Head(), s.terms(), s.Stock(), s.Holders()}, s.capKeys(), []string{s.Lane().owner()})
}

// hash is FNV-1a with its high bits folded in. It is part of the stored format.
func hash(s string) uint32 {
	h := uint32(2166136261)
	for i := range len(s) {
		h = (h ^ uint32(s[i])) * 16777619
	}
	return h ^ h>>16
}
