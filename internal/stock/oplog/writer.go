package oplog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
)

// ErrRaised means that another reconcile raised the generation first.
var ErrRaised = errors.New("the generation has moved")

// Writer numbers one coupon's ops within a transaction. It holds the layout's
// row lock, so whatever the transaction reads from then on (which batches are
// online, which units are held) stays true until its ops are committed.
//
// Nothing is stored before Flush.
type Writer struct {
	Layout
	tx       pgx.Tx
	progress []Progress
	ops      []numbered
}

type numbered struct {
	Shard  int      `json:"shard"`
	Number int64    `json:"number"`
	Op     stock.Op `json:"op"`
}

// Lock locks a coupon's layout until the transaction ends, and returns the writer of its ops.
func Lock(ctx context.Context, tx pgx.Tx, coupon string) (*Writer, error) {
	layout, err := readOne(ctx, tx, coupon, "FOR NO KEY UPDATE")
	if err != nil {
		return nil, err
	}
	progress, err := ReadProgress(ctx, tx, coupon)
	return &Writer{Layout: layout, tx: tx, progress: progress[coupon]}, err
}

// TryLock locks those of the coupons' layouts that are free, so that Lock will not wait for them. It returns the other coupons.
func TryLock(ctx context.Context, tx pgx.Tx, coupons []string) (busy []string, err error) {
	err = tx.QueryRow(ctx, `WITH free AS (SELECT coupon_id FROM layouts WHERE coupon_id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED)
		SELECT ARRAY(SELECT coupon_id FROM layouts WHERE coupon_id = ANY($1) EXCEPT SELECT coupon_id FROM free)`, coupons).Scan(&busy)
	if err != nil {
		return nil, fmt.Errorf("try to lock layouts: %w", err)
	}
	return busy, nil
}

// Raise starts the generation after seen's, with the given number of empty shards. It waits for the drains that are in flight. Later
// drains reject any claim that is still queued from the old generation.
func Raise(ctx context.Context, tx pgx.Tx, seen Layout, shards int) (*Writer, error) {
	layout, err := readOne(ctx, tx, seen.Coupon, "FOR UPDATE")
	if err != nil {
		return nil, err
	}
	if layout.Generation != seen.Generation {
		return nil, ErrRaised
	}
	var batch pgx.Batch
	batch.Queue(`DELETE FROM shard_ops WHERE coupon_id = $1`, seen.Coupon)
	batch.Queue(`DELETE FROM shard_drains WHERE coupon_id = $1`, seen.Coupon)
	batch.Queue(`DELETE FROM shards WHERE coupon_id = $1`, seen.Coupon)
	batch.Queue(`INSERT INTO shards (coupon_id, shard) SELECT $1, generate_series(0, $2::int - 1)`, seen.Coupon, shards)
	batch.Queue(`UPDATE layouts SET generation = generation + 1, shards = $2 WHERE coupon_id = $1`, seen.Coupon, shards)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("raise the generation of %s: %w", seen.Coupon, err)
	}
	next := Layout{Coupon: seen.Coupon, Generation: seen.Generation + 1, Shards: shards, EntrantsWait: layout.EntrantsWait}
	return &Writer{Layout: next, tx: tx, progress: make([]Progress, shards)}, nil
}

// SetTerms gives every shard new terms.
func (w *Writer) SetTerms(terms stock.Terms) {
	terms.Generation, terms.Shards, terms.EntrantsWait = w.Generation, w.Shards, w.EntrantsWait
	w.restrict(stock.Op{Kind: stock.OpTerms, Terms: &terms})
}

// Open lets every shard serve claims. A shard makes no claim before it is open, so the earlier ops are in force at once.
func (w *Writer) Open() {
	w.broadcast(stock.Op{Kind: stock.OpOpen})
	for i := range w.progress {
		w.progress[i].Cutoff = w.progress[i].Restriction
	}
}

// Add puts spans on sale, in equal parts on all shards.
func (w *Writer) Add(spans []stock.Span) {
	left := stock.Units(spans)
	for shard := 0; shard < w.Shards && left > 0; shard++ {
		var part []stock.Span
		takers := int64(w.Shards - shard)
		share := (left + takers - 1) / takers
		part, spans = stock.Cut(spans, share)
		left -= share
		w.addTo(shard, part)
	}
}

func (w *Writer) addTo(shard int, spans []stock.Span) {
	if w.SoldOut && len(spans) > 0 {
		w.SoldOut = false
		w.broadcast(stock.Op{Kind: stock.OpRestock})
	}
	for step := range slices.Chunk(spans, stock.MaxOpSpans) {
		w.append(shard, stock.Op{Kind: stock.OpAdd, Spans: step})
	}
}

// Remove takes a whole batch off sale.
func (w *Writer) Remove(batch stock.Span) {
	w.restrict(stock.Op{Kind: stock.OpRemove, Spans: []stock.Span{batch}})
}

// Free lets the users of those claims claim again.
func (w *Writer) Free(claims []stock.Freed) {
	if w.Shards == 0 {
		return
	}
	byShard := make([][]stock.Freed, w.Shards)
	for _, c := range claims {
		shard := stock.ShardOf(w.Coupon, c.User, w.Shards).Index
		byShard[shard] = append(byShard[shard], c)
	}
	for shard, frees := range byShard {
		for step := range slices.Chunk(frees, stock.MaxOpClaims) {
			w.append(shard, stock.Op{Kind: stock.OpFree, Frees: step})
		}
	}
}

// Adopt gives live claims to a user who has none.
func (w *Writer) Adopt(user string, live []stock.LiveClaim) {
	if w.Shards > 0 {
		w.append(stock.ShardOf(w.Coupon, user, w.Shards).Index, stock.Adoption(user, live))
	}
}

// KeepPlaces counts claims toward their addresses' caps.
func (w *Writer) KeepPlaces(places []stock.Place) { w.appendPlaces(stock.OpKeep, places) }

// DropPlaces stops counting claims toward their addresses' caps.
func (w *Writer) DropPlaces(places []stock.Place) { w.appendPlaces(stock.OpDrop, places) }

func (w *Writer) appendPlaces(kind stock.OpKind, places []stock.Place) {
	if w.Shards == 0 {
		return
	}
	for step := range slices.Chunk(places, stock.MaxOpClaims) {
		w.append(0, stock.Op{Kind: kind, Places: step})
	}
}

// Deliver records a release, and gives its receiver those of its spans that are still on sale.
func (w *Writer) Deliver(release *stock.Item, spans []stock.Span) {
	receiver := release.Receiver % w.Shards
	w.progress[release.Shard.Index].Released = release.Number
	w.addTo(receiver, spans)
	w.append(receiver, stock.Op{Kind: stock.OpArrive})
}

// DeclareSoldOut tells the shards that all are empty, if the states prove it:
// each was seen empty with every op applied and no stock on its way elsewhere.
// Only an op can add stock, so they are all still empty.
func (w *Writer) DeclareSoldOut(seen []stock.State) bool {
	if w.SoldOut || len(seen) != w.Shards {
		return false
	}
	for i, s := range seen {
		if p := w.progress[i]; !s.Open() || s.Generation != w.Generation || s.Available > 0 || s.Op != p.LastOp || s.Released != p.Released {
			return false
		}
	}
	w.SoldOut = true
	w.broadcast(stock.Op{Kind: stock.OpSoldOut})
	return true
}

// Flush stores the ops, and any change of SoldOut, Suspect or EntrantsWait.
func (w *Writer) Flush(ctx context.Context) error {
	var lastOps, restrictions, cutoffs, released []int64
	for _, p := range w.progress {
		lastOps, restrictions = append(lastOps, p.LastOp), append(restrictions, p.Restriction)
		cutoffs, released = append(cutoffs, p.Cutoff), append(released, p.Released)
	}
	var batch pgx.Batch
	if len(w.ops) > 0 {
		batch.Queue(`INSERT INTO shard_ops (coupon_id, generation, shard, number, op)
			SELECT $1, $2, shard, number, op FROM json_to_recordset($3) AS ops (shard int, number bigint, op json)`,
			w.Coupon, w.Generation, w.ops)
	}
	batch.Queue(`UPDATE shards s SET last_op = p.last_op, restriction = p.restriction, cutoff = p.cutoff, released = p.released
		FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[]) WITH ORDINALITY AS p (last_op, restriction, cutoff, released, n)
		WHERE coupon_id = $1 AND shard = n - 1 AND (s.last_op, s.cutoff, s.released) <> (p.last_op, p.cutoff, p.released)`,
		w.Coupon, lastOps, restrictions, cutoffs, released)
	batch.Queue(`UPDATE layouts SET sold_out = $2, suspect = $3, entrants_wait = $4
		WHERE coupon_id = $1 AND (sold_out, suspect, entrants_wait) <> ($2, $3, $4)`, w.Coupon, w.SoldOut, w.Suspect, w.EntrantsWait)
	if err := w.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("store the ops of %s: %w", w.Coupon, err)
	}
	w.ops = nil
	return nil
}

// restrict gives every shard an op that may forbid claims which were allowed before, and notes it as the shard's last restriction.
func (w *Writer) restrict(op stock.Op) {
	w.broadcast(op)
	for i := range w.progress {
		w.progress[i].Restriction = w.progress[i].LastOp
	}
}

func (w *Writer) broadcast(op stock.Op) {
	for shard := range w.Shards {
		w.append(shard, op)
	}
}

func (w *Writer) append(shard int, op stock.Op) {
	w.progress[shard].LastOp++
	w.ops = append(w.ops, numbered{shard, w.progress[shard].LastOp, op})
}
