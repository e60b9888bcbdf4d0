package codefile

import (
	"slices"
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

var vocabularies = map[Subject]map[string]rank{
	Codes: vocabulary(
		compounds("|coupon|voucher|promo|promotion|promotional|discount|gift|gift card|gift voucher|e voucher|offer|redeem|redemption|"+
			"claim|reward|unique|activation|access|gutschein|rabatt|aktions|kortings|actie|cadeau", "code|codes")+
			compounds("code|codes", "promo|promotionnel|coupon|de réduction|réduction|cadeau|avantage")+
			compounds("código|códigos", "|promocional|de descuento|descuento|de cupón|del cupón|cupón|de desconto|do cupom|de cupom")+
			compounds("codice|codici", "|sconto|promozionale|promo|coupon|voucher")+
			compounds("kod|kode|kód|kody", "|rabatowy|promocyjny|kuponu|promo|voucher|kupon")+
			compounds("rabatt|rabat|kampanj|kupong|kupon", "kod|kode")+
			"kupon kodu|indirim kodu|alennuskoodi|koodi|slevový kód|kuponkód|mã giảm giá|код|коды|промокод|промокоды|код купона|"+
			"券码|券碼|优惠码|優惠碼|优惠券码|優惠券碼|优惠券代码|優惠券代碼|兑换码|兌換碼|折扣码|折扣碼|激活码|卡密|"+
			"コード|クーポンコード|プロモーションコード|ギフトコード|코드|쿠폰 코드|쿠폰 번호|할인 코드",
		compounds("coupon|voucher", "|s|number|no")+
			"promo|gift card number|serial|serial number|license key|gutschein|gutscheine|gutscheinnummer|cupón|cupones|cupom|kupon|купон|"+
			"优惠券|優惠券|券号|卡号|序列号|序號|代码|代碼|クーポン|쿠폰",
		"value|values|name|id|key|keys|pin|token|number|barcode|column 1",
	),
	Users: vocabulary(
		compounds("user|customer|member|account|shopper|client|external", "id|ids")+
			"uid|sub|kundennummer|kunden id|benutzer id|id client|id cliente|id usuario|用户id|用户编号|会员id|会员号|ユーザーid|会員id",
		compounds("user|customer|member", "|s|email|number")+"id|ids|email|emails|email address|username|login|用户|邮箱",
		"value|values|name|phone|column 1",
	),
}

// exportLayouts keep the code under a header that means something else elsewhere.
var exportLayouts = []struct {
	column string
	beside []string
}{
	{"name", []string{"value", "valuetype"}},      // Shopify
	{"name", []string{"discountclass"}},           // Shopify
	{"value", []string{"recipientintegrationid"}}, // Talon.One
	{"value", []string{"limitval"}},               // Talon.One
	{"posttitle", []string{"discounttype"}},       // WooCommerce
	{"posttitle", []string{"couponamount"}},       // WooCommerce
}

// compounds joins each first with each second, in a list that ends in a bar.
func compounds(firsts, seconds string) string {
	var list strings.Builder
	for first := range strings.SplitSeq(firsts, "|") {
		for second := range strings.SplitSeq(seconds, "|") {
			list.WriteString(first + second + "|")
		}
	}
	return list.String()
}

func vocabulary(certainNames, likelyNames, genericNames string) map[string]rank {
	ranks := map[string]rank{}
	for r, names := range map[rank]string{certain: certainNames, likely: likelyNames, generic: genericNames} {
		for name := range strings.SplitSeq(names, "|") {
			ranks[nameKey(name)] = max(r, ranks[nameKey(name)])
		}
	}
	return ranks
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

// spellings returns what a header may say: itself, or if it is not UTF-8 what it is in Windows-1252 and in GBK.
func spellings(name string) []string {
	if utf8.ValidString(name) {
		return []string{name}
	}
	western, _ := charmap.Windows1252.NewDecoder().String(name) // these substitute and never fail
	chinese, _ := simplifiedchinese.GB18030.NewDecoder().String(name)
	return []string{western, chinese}
}

// legible returns a header as UTF-8, in the spelling that is a known name if one is.
func legible(name string) string {
	all := spellings(name)
	return all[max(0, slices.IndexFunc(all, func(s string) bool { return max(Codes.rank(s), Users.rank(s)) > unknown }))]
}

func (s Subject) rank(name string) (best rank) {
	if len(name) > maxNameBytes {
		return unknown
	}
	for _, name := range spellings(name) {
		if at := strings.IndexAny(name, "(（"); at > 0 {
			name = name[:at] // "Code (required)"
		}
		best = max(best, vocabularies[min(s, Users)][nameKey(name)])
	}
	return best
}

// balanceColumn returns where a header has the balances, or -1.
func balanceColumn(header []string) int {
	for _, name := range []string{"balance", "points", "points balance", "saldo", "punkte", "积分"} {
		if found := columnsNamed(header, Options{Column: name}); found != nil {
			return found[0]
		}
	}
	return -1
}

// columnsNamed returns the columns that a header row offers for opts: one, or
// several that are equally good, or none.
func columnsNamed(header []string, opts Options) []int {
	if opts.byName() {
		if exact := indexes(header, func(name string) bool { return slices.Contains(spellings(name), opts.Column) }); exact != nil {
			return exact
		}
		key := nameKey(opts.Column)
		return indexes(header, func(name string) bool {
			return key != "" && slices.ContainsFunc(spellings(name), func(s string) bool { return nameKey(s) == key })
		})
	}
	if own := indexes(header, func(name string) bool { return strings.EqualFold(name, "user_id") }); own != nil && opts.Subject == Balances {
		return own[:1]
	}
	if found := indexes(header, func(name string) bool { return opts.Subject.rank(name) == certain }); found != nil {
		return found
	}
	if found := layoutColumn(header); found != nil && opts.Subject == Codes {
		return found
	}
	return indexes(header, func(name string) bool { return opts.Subject.rank(name) == likely })
}

func layoutColumn(header []string) []int {
	keys := make([]string, len(header))
	for i, name := range header {
		keys[i] = nameKey(name)
	}
	for _, layout := range exportLayouts {
		missing := slices.ContainsFunc(layout.beside, func(key string) bool { return !slices.Contains(keys, key) })
		if at := slices.Index(keys, layout.column); at >= 0 && !missing {
			return []int{at}
		}
	}
	return nil
}

func indexes(cells []string, match func(string) bool) []int {
	var found []int
	for i, cell := range cells {
		if match(cell) {
			found = append(found, i)
		}
	}
	return found
}
