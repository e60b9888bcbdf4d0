package code

import "testing"

func TestLooseKeys(t *testing.T) {
	for stored, typings := range map[string][]string{
		"QY6Z-JQKW-Z3UX": {
			"QY6ZJQKWZ3UX", "qy6z jqkw z3ux", "QY6Z–JQKW—Z3UX", "QY6Z\u2011JQKW\u2212Z3UX", "QY6Z-JQ\u00adKW-\r\nZ3UX", "“QY6Z-JQKW-Z3UX”.",
			"ＱＹ６Ｚ－ＪＱＫＷ－Ｚ３ＵＸ", "QY٦Z\u200b-JQKW\u00a0Z۳UX", "*QY6Z-JQKW-Z3UX*",
		},
		"süß21": {"SÜSS21", "SU\u0308ẞ21"}, "CAFÉ6": {"cafe\u03016", "CAFE´6"}, "OFFICE": {"Oﬃce"}, "JOE'S": {"Joe’s"},
	} {
		for _, typed := range typings {
			if Loose(typed) != Loose(stored) || Loose(Fold(typed)) != Loose(typed) {
				t.Errorf("%q has the key %q, and %q has %q", typed, Loose(typed), stored, Loose(stored))
			}
		}
	}
	for one, other := range map[string]string{"1.5": "15", "$5": "5", "007": "7", "CAFÉ": "CAFE", "A_B": "AB", "O1": "01"} {
		if Loose(one) == Loose(other) {
			t.Errorf("%s and %s have one key", one, other)
		}
	}
}
