package records_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/coupon"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/audience"
)

func refusal(a rig.Answer) rest.Problem { return rig.As[rest.Problem](a.Refused(422, "invalid")) }

func TestACardIsSoldAsItsSampleShows(t *testing.T) {
	_, api := serve(t)
	for i, c := range []struct{ query, file, want string }{
		{"keep=pin&expires_column=until", "code,pin,until\nFAR-1,0042,never\n", "FAR-1 map[pin:0042] "},
		{"keep=PIN,Amount,+EUR", "Card Number,PIN,\"Amount, EUR\"\n6006491234500011,'0042,25\n", "6006491234500011 map[Amount, EUR:25 PIN:0042] "},
		{"keep=pin&keep=amount&encoding=windows-1252", "code;pin;amount\nWE-1;0042;25,00 \x80\n", "WE-1 map[amount:25,00 € pin:0042] "},
		{"expires_column=until&date_order=my", "code,until\nMY-1,03/99\n", "MY-1 map[] 31 March 2099"},
		{"expires_column=2&time_zone=Europe/Berlin", "code,until\nAT-1,2099-03-31 18:00\n", "AT-1 map[] 31 March 2099, 18:00 CEST"},
	} {
		id := fmt.Sprint("cards", i)
		api.Sale(id, "", 0)
		card := rig.As[coupon.Report](upload(api, id, "?online=true&"+c.query, c.file).Want(201)).SampleRows[0]
		equal(t, c.query, fmt.Sprint(card.Code, " ", card.Details, " ", card.LastDay), c.want)
		won, until := win(api, id, "ada"), time.Time{}
		if card.ValidUntil != nil {
			until = *card.ValidUntil
		}
		equal(t, "what was won", fmt.Sprint(won.Code, won.Details, won.ValidUntil.UTC()), fmt.Sprint(card.Code, card.Details, until))
	}
}

func TestARefusalSaysAsDataWhatWouldHelp(t *testing.T) {
	_, api := serve(t)
	api.Sale("cards", "", 0)
	for _, c := range []struct{ query, file, want string }{
		{"", "Card Number,Access Code\n6006491234500011,4821\n", "which_column column [] [{1 Card Number} {2 Access Code}]"},
		{"keep=PIN+Code", "code,PIN Code\nA1,7731\nB2,42\n", "pin_lengths accept [{3 42}] []"},
		{"keep=pin", "code,pin\nA1,7731.0\n", "decimals accept [{2 7731.0}] []"},
		{"keep=pin", "code,pin\nA1,7731\nB2,\n", "empty_cells accept [{3 }] []"},
		{"keep=amount", "code;amount\nA1;25 \x80\n", "encoding encoding [{2 }] []"},
		{"expires_column=until", "code,until\nA1,03/29\n", "date_order date_order [{2 03/29}] []"},
	} {
		p := refusal(upload(api, "cards", "?online=true&"+c.query, c.file))
		equal(t, c.file, fmt.Sprint(p.Code, " ", p.Field, " ", p.Values.Examples, p.Values.Columns), c.want)
		mentions(t, p.Detail, "?"+p.Field+"=")
	}
	equal(t, "stock", api.View("cards").Stock.Total, 0)

	const file = "code,pin\nA1,7731\nB2,42\nC3,\n"
	equal(t, "what is left to accept", refusal(upload(api, "cards", "?keep=pin&accept=pin_lengths", file)).Code, "empty_cells")
	report := rig.As[coupon.Report](upload(api, "cards", "?keep=pin&accept=pin_lengths&accept=empty_cells", file).Want(201))
	equal(t, "the warnings", []string{report.Details[0].Code, report.Details[1].Code}, []string{"pin_lengths", "empty_cells"})
}

func TestAFileThatIsSpeltOtherwiseSellsNoCodeTwice(t *testing.T) {
	_, api := serve(t)
	api.Sale("first", "", 0)
	api.Sale("again", "", 0)
	addBatch(api, "first", "code\nQY6Z-JQKW\n007731\n0058-8120\n4829\n")
	editor := staff(api, "editor")
	for again, want := range map[string][2]string{
		"QY6ZJQKW": {"look_alike", "QY6Z-JQKW"},
		"7731":     {"zeros_dropped", "007731"},
		"588120":   {"zeros_dropped", "0058-8120"},
		"004829":   {"zeros_dropped", "4829"},
	} {
		file := "code\nNEW1\n" + again + "\n"
		p := refusal(upload(api, "again", "?online=true", file))
		equal(t, again, p.Code, want[0])
		equal(t, again, p.Values.Examples, []problem.Example{{Line: 3, Text: again + " and " + want[1]}})
		upload(api, "again", "?dry_run=true&accept="+p.Code, file).Want(200)

		for _, query := range []string{"", "&accept=" + p.Code} {
			if body := string(editor.Post(coupons+"again/batches?dry_run=true"+query, file).Body); strings.Contains(body, again+" and ") || strings.Contains(body, "examples") || strings.Contains(body, "line 3") {
				t.Errorf("an editor is told which: %s", body)
			}
		}
	}
	equal(t, "stock", api.View("again").Stock.Total, 0)
	equal(t, "the last actions", actions(api, "")[:2], []string{"batch.dry_run", "batch.refused"})
}

func TestExportedCardsUploadBackWhole(t *testing.T) {
	_, api := serve(t)
	api.Sale("cards", "", 0)
	const file = "code,pin,note,until\nA1,0042,\"=1;-2 \"\"x\"\"\",31.03.2099\n-B2,0007,,\n"
	stored := rig.As[coupon.Report](upload(api, "cards", "?keep=pin,note&expires_column=until&time_zone=Europe/Berlin&accept=empty_cells", file).Want(201))
	for _, format := range []string{"csv", "xlsx", "jsonl"} {
		batch := fmt.Sprint(coupons, "cards/batches/", *stored.ID)
		export := api.Admin().Get(batch + "/codes?format=" + format).Want(200).Body
		api.Admin().Delete(batch).Want(200)
		back := rig.As[coupon.Report](upload(api, "cards", "?time_zone=Europe/Berlin", string(export)).Want(201))
		equal(t, format, back.SampleRows, stored.SampleRows)
		stored.ID = back.ID
	}
}

func TestCardsThatExpireBeforeTheSaleDrawAWarning(t *testing.T) {
	_, api := serve(t)
	api.Sale("cards", `"starts_at": "2099-04-01T00:00:00Z"`, 0)
	report := upload(api, "cards", "?expires_column=until", "code,until\nA1,2099-03-31\nB2,2099-04-01\n").Want(201)
	mentions(t, string(report.Body), "expire_before_sale", "nobody will get them: 1.")
}

func TestPointsAreImportedFromTheColumnsThatAreNamed(t *testing.T) {
	_, api := serve(t)
	send := func(query, file string) rig.Answer { return api.Admin().Post("/v1/admin/points/import?"+query, file) }
	balance := func(user string) int64 {
		return rig.As[points.Statement](api.Admin().Get("/v1/admin/users/" + url.PathEscape(user) + "/points").Want(200)).Balance
	}
	const file = "Email,Balance,Points\nada@example.com,25.00,\"1,200\"\n"
	p := refusal(send("", file))
	equal(t, "the choice", fmt.Sprint(p.Field, p.Values.Columns), "balance_column[{2 Balance} {3 Points}]")

	dry := rig.As[points.Imported](send("balance_column=points&dry_run=true", file).Want(200))
	equal(t, "the dry run", fmt.Sprint(dry.Column, " ", dry.BalanceColumn, dry.Ignored, dry.Sample, dry.Points), "Email Points[Balance] [{ada@example.com 1200}] 1200")
	equal(t, "after it", balance("ada@example.com"), 0)
	equal(t, "the log", actions(api, ""), []string{"points.dry_run"})
	dry.DryRun = false
	equal(t, "the import", rig.As[points.Imported](send("balance_column=3", file).Want(200)), dry)
	equal(t, "the balance", balance("ada@example.com"), 1200)

	send("column=3&balance_column=1&header=true", "Guthaben,Ort,Kunde\n70,Ulm,'7001\n").Want(200)
	send("column=2&header=false", "5,7002\n").Want(200)
	equal(t, "by position", []int64{balance("7001"), balance("7002")}, []int64{70, 5})
}

func TestAMailingToolsZipIsAnAudience(t *testing.T) {
	_, api := serve(t)
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	members, _ := archive.Create("members.csv") // in memory
	_, _ = io.WriteString(members, "Customer ID,Email,Address1\n'7001,ada@example.com,1 Test Road\n")
	_ = archive.Close()
	for query, want := range map[string]string{"": "7001", "&column=2": "ada@example.com"} {
		equal(t, query, rig.As[audience.Report](api.Admin().Do(http.MethodPut, "/v1/admin/audiences/vip?dry_run=true"+query, file.String()).Want(200)).Sample, []string{want})
	}
}
