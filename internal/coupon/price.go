package coupon

import "doorbuster/internal/kit/problem"

// CheckPrice refuses a request whose user was shown another price than the one in force. A nil shown accepts any price.
func CheckPrice(shown *int64, inForce int64) error {
	if shown == nil || *shown == inForce {
		return nil
	}
	refusal := problem.New(problem.PriceChanged, "this coupon's {points_cost} is %d by now, not %d; show the new price, and ask again with it", inForce, *shown)
	refusal.PointsCost = new(inForce)
	return refusal
}
