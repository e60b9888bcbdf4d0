package audit

import (
	"fmt"
	"slices"
)

// MaxFindings bounds a report. The audit stops when it has more.
const MaxFindings = 1000

// Kind says what is wrong.
type Kind string

// The kinds of finding.
const (
	Missing            Kind = "missing"              // an online unit is neither in stock, claimed nor set aside
	Doubled            Kind = "doubled"              // a unit is in two places
	Stranded           Kind = "stranded"             // a unit is in stock although no online batch has it
	WrongCode          Kind = "wrong_code"           // a unit that is on sale or claimed has no code
	HolderWithoutClaim Kind = "holder_without_claim" // Redis remembers a claim that does not stand
	ClaimWithoutHolder Kind = "claim_without_holder" // Redis has forgotten a claim
	ClaimWithoutUnit   Kind = "claim_without_unit"   // a claim holds a unit that no batch has
	WrongCounter       Kind = "wrong_counter"        // a shard's count differs from what it counts
	WrongPoints        Kind = "wrong_points"         // charges, refunds and balances do not add up
	WrongEntry         Kind = "wrong_entry"          // an entry has won without its claim, was passed over, or is a second in its group
	WrongReservation   Kind = "wrong_reservation"    // a reservation is incomplete, or gives an order a second use
	SplitOrder         Kind = "split_order"          // the units of one order have not moved together
	OverLimit          Kind = "over_limit"           // a claim is beyond what the rounds, the group or its code's last day allow
	Unreadable         Kind = "unreadable"           // a value in Redis is not in the stored format
)

// Finding is one thing that is wrong. It never holds a code.
type Finding struct {
	Kind   Kind   `json:"kind" enum:"missing,doubled,stranded,wrong_code,holder_without_claim,claim_without_holder,claim_without_unit,wrong_counter,wrong_points,wrong_entry,wrong_reservation,split_order,over_limit,unreadable"`
	Unit   *int64 `json:"unit,omitzero" doc:"The unit's number; a coupon's first is 0."`
	User   string `json:"user_id,omitzero"`
	Claim  int64  `json:"claim_id,string,omitzero"`
	Detail string `json:"detail"`
}

// Report is the result of an audit.
type Report struct {
	OK         bool      `json:"ok" doc:"Nothing was found."`
	Findings   []Finding `json:"findings" nullable:"false"`
	Truncated  bool      `json:"truncated" doc:"There is more to find than a report holds."`
	Unchecked  []string  `json:"unchecked" nullable:"false" doc:"What a sale kept moving for as long as it was looked at."`
	Coupon     string    `json:"coupon_id"`
	Generation int64     `json:"generation" doc:"Rises with each rebuild."`
	Shards     int       `json:"shards" doc:"Zero for an archived coupon, of which only the ledger is checked."`
	Units      int64     `json:"units" doc:"In all batches, claimed or not."`
	Available  int64     `json:"available" doc:"On sale, by the shards' counters."`
	Claimed    int64     `json:"claimed" doc:"Held by claims in the ledger."`
	SetAside   int64     `json:"set_aside" doc:"In no claim and not on sale, since they may have been shown."`
}

// Conceal takes out the details that can name another coupon or a user's balance.
func (r *Report) Conceal() {
	for i, f := range r.Findings {
		if f.Kind == OverLimit || f.Kind == WrongEntry || f.Kind == WrongPoints {
			r.Findings[i].Detail = "staff of the whole installation can see the details"
		}
	}
}

func (r *Report) add(findings ...Finding) {
	for _, f := range findings {
		// A scan can return an element twice.
		if f.Kind == HolderWithoutClaim && slices.ContainsFunc(r.Findings, f.repeats) {
			continue
		}
		r.Truncated = len(r.Findings) == MaxFindings
		if r.Truncated {
			return
		}
		r.Findings = append(r.Findings, f)
	}
}

func (f Finding) repeats(earlier Finding) bool {
	return f.Kind == earlier.Kind && f.User == earlier.User && f.Claim == earlier.Claim && f.Detail == earlier.Detail
}

func (r *Report) addf(kind Kind, format string, args ...any) {
	r.add(Finding{Kind: kind, Detail: fmt.Sprintf(format, args...)})
}

func (r *Report) leaveUnchecked(format string, args ...any) {
	if len(r.Unchecked) < MaxFindings {
		r.Unchecked = append(r.Unchecked, fmt.Sprintf(format, args...))
	}
}
