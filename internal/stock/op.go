package stock

import (
	"context"
	"fmt"

	"doorbuster/internal/kit/wire"
	"doorbuster/lua"
)

// Bounds on one op, so that none stalls the claims behind it.
const (
	MaxOpSpans  = 512
	MaxOpClaims = 256
)

var shardApply = lua.Script("shard_apply")

// OpKind says what an op does.
type OpKind string

// The kinds.
const (
	OpTerms   OpKind = "terms"    // replace the terms
	OpAdd     OpKind = "add"      // put spans on sale
	OpArrive  OpKind = "arrive"   // all of another shard's release has been added
	OpRemove  OpKind = "remove"   // take one batch's span off sale
	OpFree    OpKind = "free"     // forget claims, so that their users may claim again
	OpAdopt   OpKind = "adopt"    // give live claims to a user who has none
	OpKeep    OpKind = "keep"     // count claims toward their addresses' caps
	OpDrop    OpKind = "drop"     // stop counting them
	OpOpen    OpKind = "open"     // start serving claims
	OpSoldOut OpKind = "sold_out" // every shard of the coupon is empty
	OpRestock OpKind = "restock"  // take back an OpSoldOut
)

// Op is a change to one shard. It is stored as JSON until it has been applied.
type Op struct {
	Kind    OpKind  `json:"kind"`
	Terms   *Terms  `json:"terms,omitzero"`
	Spans   []Span  `json:"spans,omitzero"`
	Frees   []Freed `json:"frees,omitzero"`
	Places  []Place `json:"places,omitzero"`
	User    string  `json:"user,omitzero"`
	Holders []byte  `json:"holders,omitzero"`
	Count   int     `json:"count,omitzero"` // how many live claims are packed in Holders
}

// Adoption returns the op that gives live claims to a user who has none. An erasure uses it to move them to the user's alias.
func Adoption(user string, live []LiveClaim) Op {
	return Op{Kind: OpAdopt, User: user, Holders: packLiveClaims(live), Count: len(live)}
}

// Freed names a claim that no longer holds its slot.
type Freed struct {
	User string `json:"user"`
	ID   int64  `json:"id"`
}

// Apply carries out an op if it is the shard's next, and does nothing if it was applied before.
func (s Shards) Apply(ctx context.Context, shard Shard, generation, number int64, op Op) error {
	args, err := op.appendArgs([]any{generation, number, string(op.Kind)})
	if err != nil {
		return err
	}
	if op.Kind == OpAdd || op.Kind == OpTerms { // new terms may come with a new shared code
		if err := s.breakStamp(ctx); err != nil {
			return err
		}
	}
	args = append(args, s.rdb.Installation)
	for {
		result, err := shardApply.Run(ctx, s.rdb, shard.allKeys(), args...).Text()
		switch {
		case err != nil:
			return fmt.Errorf("apply op %d to %s: %w", number, shard, err)
		case result == "applied":
			return nil
		case result != "more":
			return ErrUnsound
		}
	}
}

func (op Op) appendArgs(args []any) ([]any, error) {
	switch op.Kind {
	case OpTerms:
		encoded, err := op.Terms.encode()
		return append(args, encoded), err
	case OpAdd:
		args = append(args, Units(op.Spans))
		for _, span := range op.Spans {
			args = append(args, span.First, span.appendTo(nil))
		}
	case OpRemove:
		if len(op.Spans) != 1 {
			return nil, fmt.Errorf("a removal names %d spans", len(op.Spans))
		}
		args = append(args, op.Spans[0].First, op.Spans[0].Last())
	case OpFree:
		for _, f := range op.Frees {
			args = append(args, f.User, wire.AppendInt(nil, 8, f.ID))
		}
	case OpAdopt:
		args = append(args, op.User, op.Holders, op.Count)
	case OpKeep, OpDrop:
		for _, p := range op.Places {
			args = append(args, p.encode())
		}
	case OpOpen, OpArrive, OpSoldOut, OpRestock:
	default:
		return nil, fmt.Errorf("unknown kind of op %q", op.Kind)
	}
	return args, nil
}
