package main

import (
	"fmt"
	"strings"
	"time"
)

const sealedUpload = 200_000

// measureSealed compares two sites, of which the second has a key for codes.
func measureSealed(plain *site) {
	withSite(plain.ctx, "", func(sealed *site) {
		sealed.api.stop()
		sealed.env = []string{"DOORBUSTER_CODE_KEY=" + strings.Repeat("5a", 32)}
		sealed.restartAPI()
		r := alternate(sealed.uploadRate(), plain.uploadRate())
		compare("uploaded codes/s with a key", r[0], "no key", r[1], atLeast(0.75))

		var sides []func() float64
		for _, s := range []*site{sealed, plain} {
			s.exec(`TRUNCATE codes`)
			s.sale("sale", "", *rounds*httpClaims)
			s.rest()
			s.start("worker")
			sides = append(sides, s.winRate(load{to: s.api, coupon: "sale"}, httpClaims))
		}
		r = alternate(sides...)
		sealed.checkLedger("sale", *rounds*httpClaims)
		var plainRows int
		check(sealed.db.QueryRow(sealed.ctx, `SELECT count(*) FROM codes WHERE NOT starts_with(code, ' ')`).Scan(&plainRows))
		require(plainRows == 0, "%d codes were not sealed", plainRows)
		compare("committed HTTP claims/s with a key", r[0], "no key", r[1], atLeast(0.95))
	})
}

func (s *site) uploadRate() func() float64 {
	round := 0
	return func() float64 {
		round++
		id, codes := fmt.Sprint("upload-", round), newCodes(sealedUpload)
		s.sale(id, "", 0)
		s.exec(`TRUNCATE codes`)
		s.exec(`CHECKPOINT`)
		began := time.Now()
		s.upload(id, codes)
		return rate(sealedUpload, time.Since(began))
	}
}
