package model

import (
	"fmt"
	"net/url"

	"doorbuster/e2e/rig"
)

var quanMoves = []move{
	calls(20, "GET /quan/fetch", fetchQuan),
	calls(4, "GET /quan/upload", uploadQuan),
}

type quanReply struct {
	Msg  string
	Data struct{ UID, Coupon string }
}

// quanOutcome reads the protocol's messages as the outcomes that they stand for.
func quanOutcome(a rig.Answer) outcome {
	reply := rig.As[quanReply](a)
	if reply.Msg == "已经领取过" && reply.Data.UID != "" {
		return ok
	}
	return map[string]outcome{
		"秒杀成功": created, "生成成功": created, "已经领取过": "limit_reached", "优惠券已抢完": "sold_out", "参数不合法": "invalid", "服务端异常": askAgain,
	}[reply.Msg]
}

// speaksQuan reports whether the protocol, which knows only codes, can show a coupon's claims.
func (c *coupon) speaksQuan() bool { return c.Kind == codes }

func fetchQuan(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return c.sellsDirectly() && c.speaksQuan() })
	if c == nil || !c.speaksQuan() {
		return nil
	}
	by, key := w.likelyBuyer(c), w.name("key")
	by.backend = true
	query := url.Values{"quanId": {c.id}, "uid": {by.user}}.Encode()
	return &request{query: query, by: by, key: key, outcome: quanOutcome, decide: func() verdict {
		if len(w.repeatedBy(c, by.user, key)) > 0 {
			return answers(ok)
		}
		if no := w.claimRefusals(c, by, key); no.apply() {
			return quanRefusals(no).verdict()
		}
		cl := w.sell(c, by, key)
		return verdict{[]outcome{created}, func(a rig.Answer) error { return same("the code", rig.As[quanReply](a).Data.Coupon, cl.code) }}
	}}
}

// quanRefusals has "nothing to give now" for each reason that the protocol has no message for.
func quanRefusals(no refusals) refusals {
	told := refusals{}
	for _, reason := range no.verdict().anyOf {
		if reason != "limit_reached" && reason != "invalid" {
			reason = "sold_out"
		}
		told[reason] = true
	}
	return told
}

func uploadQuan(w *world) *request {
	c := w.someCoupon((*coupon).speaksQuan)
	if c == nil {
		return nil
	}
	return &request{query: fmt.Sprintf("quanId=%s&count=2", c.id), outcome: quanOutcome, decide: func() verdict {
		if c.archived || !c.speaksQuan() {
			return answers("invalid", "sold_out")
		}
		c.batches = append(c.batches, &batch{size: 2, online: true})
		return answers(created)
	}}
}
