package ledger

// usualDecimals is the number of places of the minor unit, for each currency that is not in UnusualDecimals.
const usualDecimals = 2

// UnusualDecimals has the other currencies' places in ISO 4217. The tables of x/text and of browsers will not do: they give the
// places that people usually write, which are fewer for the rupiah, the forint and others.
var UnusualDecimals = map[string]int{
	"BIF": 0, "CLP": 0, "DJF": 0, "GNF": 0, "ISK": 0, "JPY": 0, "KMF": 0, "KRW": 0, "PYG": 0,
	"RWF": 0, "UGX": 0, "UYI": 0, "VND": 0, "VUV": 0, "XAF": 0, "XOF": 0, "XPF": 0,
	"BHD": 3, "IQD": 3, "JOD": 3, "KWD": 3, "LYD": 3, "OMR": 3, "TND": 3,
	"CLF": 4, "UYW": 4,
}

// Decimals returns the places of a currency's minor unit, and 0 for no currency.
func Decimals(currency string) int {
	if places, unusual := UnusualDecimals[currency]; unusual || currency == "" {
		return places
	}
	return usualDecimals
}
