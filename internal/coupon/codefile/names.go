package codefile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/unicode/norm"
)

// A rank says how surely a header names the wanted column.
type rank int

const (
	unknown rank = iota
	generic      // "value": a header, but the wanted one only where there is no other column
	likely       // "voucher": could also head the offer's name
	certain      // "voucher code"
)

// maxNameBytes is more than any header in the vocabularies has.
const maxNameBytes = 64

// vocabularies match the keys of headers.
var vocabularies = map[Subject]map[rank]*regexp.Regexp{
	Codes: {
		certain: vocabulary("(|coupon|voucher|promo|promotion|promotional|discount|gift|gift card|gift voucher|e voucher|offer|redeem|redemption|"+
			"claim|reward|unique|activation|access|gutschein|rabatt|aktions|kortings|actie|cadeau) codes?",
			"(card|e? gift card|e gift|gift certificate) (numbers?|no|num|nr|code)|(gutschein)? kartennummer|kaartnummer|número (de carte|de tarjeta|do cartão|carta)",
			"codes? (promo|promotionnel|coupon|de réduction|réduction|cadeau|avantage)|(codice|codici) (|sconto|promozionale|promo|coupon|voucher)",
			"códigos? (|promocional|de descuento|descuento|de cupón|del cupón|cupón|de desconto|do cupom|de cupom)",
			"(kod|kode|kody) (|rabatowy|promocyjny|kuponu|promo|voucher|kupon)|(rabatt|rabat|kampanj|kupong|kupon) kode?",
			"kupon kodu|indirim kodu|alennuskoodi|koodi|slevový kód|mã giảm giá|код|коды|промокод|промокоды|код купона",
			"券码|券碼|优惠码|優惠碼|优惠券码|優惠券碼|优惠券代码|優惠券代碼|兑换码|兌換碼|折扣码|折扣碼|激活码|卡密",
			"コード|クーポンコード|プロモーションコード|ギフトコード|코드|쿠폰 코드|쿠폰 번호|할인 코드"),
		likely: vocabulary("(coupon|voucher) (|s|number|no)|promo|serial|serial number|license key|gutschein|gutscheine|gutscheinnummer",
			"cupón|cupones|cupom|kupon|купон|优惠券|優惠券|券号|卡号|序列号|序號|代码|代碼|クーポン|쿠폰"),
		generic: vocabulary("values?|name|id|keys?|pin|token|number|barcode|column 1"),
	},
	Users: {
		certain: vocabulary("(user|customer|member|account|shopper|client|external) ids?",
			"uid|sub|kundennummer|kunden id|benutzer id|id client|id cliente|id usuario|用户id|用户编号|会员id|会员号|ユーザーid|会員id"),
		likely:  vocabulary("(user|customer|member) (|s|email|number)|ids?|emails?|email address|username|login|用户|邮箱"),
		generic: vocabulary("values?|name|phone|column 1"),
	},
}

// exportLayouts keep the code under a header that means something else elsewhere. Each has that header, and those that are beside it.
var exportLayouts = [][]string{
	{"name", "value", "valuetype"}, {"name", "discountclass"}, // Shopify
	{"value", "recipientintegrationid"}, {"value", "limitval"}, // Talon.One
	{"posttitle", "discounttype"}, {"posttitle", "couponamount"}, // WooCommerce
}

func vocabulary(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(" + regexp.MustCompile(`[^|()?]+`).ReplaceAllStringFunc(strings.Join(patterns, "|"), nameKey) + ")$")
}

// nameKey reduces a header to its letters and digits, without case or accents.
func nameKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKD.String(name))
}

// legible returns a header as UTF-8. Excel's plain CSV may have one such as Código or 券码 above cells that are all ASCII.
func legible(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	chinese, _ := simplifiedchinese.GB18030.NewDecoder().String(name) // these substitute and never fail
	if max(Codes.rank(chinese), Users.rank(chinese)) > unknown || strings.Contains(chinese, "积分") {
		return chinese
	}
	western, _ := charmap.Windows1252.NewDecoder().String(name)
	return western
}

func (s Subject) rank(name string) rank {
	name, _, _ = strings.Cut(strings.Replace(legible(name), "（", "(", 1), "(") // "Code (required)"
	for r := certain; r > unknown && len(name) <= maxNameBytes; r-- {
		if names := vocabularies[min(s, Users)][r]; names.MatchString(nameKey(name)) || names.MatchString(nameKey(strings.ReplaceAll(name, "#", "no"))) {
			return r
		}
	}
	return unknown
}

var pinName = regexp.MustCompile(`^pin|pin(code|number)?$|cv[vc]|passw|passcode|secret|geheim|(access|activation|security|verification|sicherheits|zugangs)code|密码|暗証`)

func isPIN(name string) bool { return pinName.MatchString(nameKey(name)) }

// columnsNamed returns the columns that a header row offers for opts: one, or
// several that are equally good, or none.
func columnsNamed(header []string, opts Options) []int {
	if number, _ := strconv.Atoi(opts.Column); allDigits(opts.Column) {
		return slices.DeleteFunc([]int{number - 1}, func(i int) bool { return i < 0 || i >= len(header) })
	} else if opts.byName() {
		if exact := indexes(header, func(name string) bool { return legible(name) == opts.Column }); exact != nil {
			return exact
		}
		key := nameKey(opts.Column)
		return indexes(header, func(name string) bool { return key != "" && nameKey(legible(name)) == key })
	}
	if own := indexes(header, func(name string) bool { return strings.EqualFold(name, "user_id") }); own != nil && opts.Subject == Balances {
		return own[:1]
	}
	ranked := func(least rank) []int {
		return indexes(header, func(name string) bool { return opts.Subject.rank(name) >= least })
	}
	if found := ranked(certain); len(found) == 1 && isPIN(header[found[0]]) {
		return ranked(likely) // an "Access Code" may be the PIN of a "Serial"
	} else if found != nil {
		return found
	}
	keyed := func(key string) []int { return indexes(header, func(name string) bool { return nameKey(name) == key }) }
	for _, keys := range exportLayouts {
		if opts.Subject == Codes && !slices.ContainsFunc(keys, func(key string) bool { return keyed(key) == nil }) {
			return keyed(keys[0])
		}
	}
	return ranked(likely)
}

func indexes(cells []string, match func(string) bool) (found []int) {
	for i, cell := range cells {
		if match(cell) {
			found = append(found, i)
		}
	}
	return found
}
