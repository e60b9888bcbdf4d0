//go:build upgrade

package upgrade

import (
	"net/http"
	"net/url"

	"doorbuster/e2e/rig"
)

type claim struct {
	ID     string `json:"id"`
	Coupon string `json:"coupon_id"`
	User   string `json:"user_id"`
	Code   string `json:"code"`
	Status string `json:"status"`
}

func (c claim) is(other claim) bool { return c.ID == other.ID }

type stock struct{ Total, Available, Claimed, Queued int }

type audit struct {
	OK        bool
	Unchecked []string
	Findings  []any
}

func couponPath(coupon string) string { return "/v1/admin/coupons/" + coupon }

// read gets a path with the admin key.
func read[T any](api *rig.API, path string) T {
	return rig.As[T](api.Admin().Get(path).Want(http.StatusOK))
}

// readList gets all the pages of a list.
func readList[T any](api *rig.API, path string) []T {
	type page struct {
		Items []T
		Next  string
	}
	var items []T
	cursor := ""
	for {
		p := read[page](api, path+"?limit=1000&cursor="+url.QueryEscape(cursor))
		items = append(items, p.Items...)
		if p.Next == "" {
			return items
		}
		cursor = p.Next
	}
}

func readStock(api *rig.API, coupon string) stock {
	return read[struct{ Stock stock }](api, couponPath(coupon)).Stock
}

func readLedger(api *rig.API, coupon string) []claim {
	return readList[claim](api, couponPath(coupon)+"/claims")
}

// readAudit also drains the coupon's queues.
func readAudit(api *rig.API, coupon string) audit {
	return read[audit](api, couponPath(coupon)+"/audit")
}
