package campaigns

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/coupon"
	"doorbuster/internal/sale/audience"
)

func TestCodesAreFoundAsTheyAreTyped(t *testing.T) {
	s := newShop(t)
	s.Sale("any", `"per_user_limit": 9`, 0)
	s.Sale("cased", `"case_sensitive": true`, 0)
	report := s.Admin().Post(coupons+"any/batches?online=true&accept=look_alike", "QY6Z-JQKW-Z3UX\nABCDEFGHJKMNPQRS\nsüß21\nCAFÉ6\nAB-12\nA-B12\n")
	wantText(t, report, "could be confused", "A-B12 and AB-12")
	s.Admin().Post(coupons+"cased/batches?online=true", "aB-77\n").Want(http.StatusCreated)
	for _, id := range append(slices.Repeat([]string{"any"}, 6), "cased") {
		s.win("ann", id)
	}
	find := func() (wrong []string) {
		for typed, want := range map[string]string{
			"qy6z jqkw z3ux": "QY6Z-JQKW-Z3UX", "ABCD-EFGH-JKMN-PQRS": "ABCDEFGHJKMNPQRS", "SÜSS21": "süß21", "CAFE\u03016": "CAFÉ6",
			"ab-12": "AB-12", "A-B12": "A-B12", "AB12": "", "aB77": "aB-77", "AB77": "", "--": "",
		} {
			for _, a := range []rig.Answer{s.checkout("check", typed, "ann", ""), s.Admin().Post("/v1/admin/codes/lookup", fmt.Sprintf(`{"code": %q}`, typed))} {
				if want == "" && a.Status != http.StatusNotFound || want != "" && rig.As[struct{ Code string }](a).Code != want {
					wrong = append(wrong, typed+": "+a.String())
				}
			}
		}
		return wrong
	}
	if wrong := find(); wrong != nil {
		t.Error(wrong)
	}

	for i := range 100 { // which sets the filter to work
		s.checkout("check", fmt.Sprint("guess", i), "ann", "").Refused(http.StatusNotFound, "not_found")
	}
	if wrong := find(); wrong != nil {
		t.Error(wrong)
	}
}

func TestEveryExportUploadsBack(t *testing.T) {
	s := newShop(t)
	s.Sale("spring", "", 0)
	const codes = `["-SAVE5", "+PLUS1", "'=A1", "007731", "a;@b", "code", "A_x0031_", "TOTAL"]`
	batch := rig.As[coupon.Report](s.Admin().Post(coupons+"spring/batches?online=true", codes).Want(http.StatusCreated))
	users := []string{"+4930", "007", "=ann"}
	for _, user := range users {
		s.win(user, "spring")
	}
	for _, format := range []string{"csv", "xlsx", "jsonl"} {
		for path, count := range map[string]int64{"claims": 3, fmt.Sprint("batches/", *batch.ID, "/codes"): 8} {
			file := string(s.Admin().Get(coupons + "spring/" + path + "?format=" + format).Want(http.StatusOK).Body)
			if a := s.Admin().Post(coupons+"spring/batches", file); rig.As[coupon.Report](a).Duplicates != count || a.Status != http.StatusOK {
				t.Errorf("%s as %s: %v", path, format, a)
			}
			a := s.Admin().Do(http.MethodPut, "/v1/admin/audiences/back?dry_run=true", file)
			read := rig.As[audience.Report](a).Sample
			slices.Sort(read) // claims of one millisecond come in any order
			if !slices.Equal(read, users) {
				t.Errorf("%s as %s: %v", path, format, a)
			}
		}
	}
	wantText(t, s.Admin().Post(coupons+"spring/batches?dry_run=true", "code\n7731\n"), "leading zeros", "7731 and 007731")

	s.Admin().Delete(coupons + "spring").Want(http.StatusOK)
	s.Sale("summer", "", 0)
	wantText(t, s.Admin().Post(coupons+"summer/batches", `["TOTAL"]`), "delete that batch")
	s.Admin().Delete(fmt.Sprint(coupons, "spring/batches/", *batch.ID)).Want(http.StatusOK)
	s.Admin().Post(coupons+"summer/batches", `["TOTAL"]`).Want(http.StatusCreated)
}

func TestCommandsAreReadStrictly(t *testing.T) {
	s := newShop(t)
	s.Sale("tv", `"kind": "counted"`, 0)
	for body, want := range map[string]string{
		`{"quantity": 1, "codes": ["A1"]}`: "exactly one", `{"generate": {"cuont": 5}}`: "cuont", `{"generate": {"count": "5"}}`: "count has the wrong type",
		`{"quantity": 0}`: "from 1", `{"quantity": 1.5}`: "whole number", `{"quantity": 99999999999999999999}`: "too_large", `{"quantity": 5`: "cut off",
		"\ufeff" + `{"quantity": 5}`: `"added":5`,
	} {
		wantText(t, s.Admin().Post(coupons+"tv/batches", body), want)
	}
}
