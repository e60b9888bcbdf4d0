// Package records_test checks what goes into a shop's records and what comes
// out: uploads, batches, lists of users, reports, exports and their commands.
package records_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const coupons = "/v1/admin/coupons/"

// serve starts no worker.
func serve(t *testing.T) (*rig.Site, *rig.API) {
	t.Helper()
	t.Parallel()
	site := rig.New(t)
	return site, site.Serve()
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in: %s", part, text)
		}
	}
}

// numbered returns a file with the lines prefix-0 to prefix-(n-1).
func numbered(prefix string, n int) string {
	var file strings.Builder
	for i := range n {
		fmt.Fprintf(&file, "%s-%d\n", prefix, i)
	}
	return file.String()
}

func upload(api *rig.API, id, query, body string) rig.Answer {
	return api.Admin().Post(coupons+id+"/batches"+query, body)
}

// addBatch puts codes online, and returns their batch's path.
func addBatch(api *rig.API, id, body string) string {
	report := rig.As[coupon.Report](upload(api, id, "?online=true", body).Want(http.StatusCreated))
	return fmt.Sprintf("%s%s/batches/%d", coupons, id, *report.ID)
}

func win(api *rig.API, id, user string) ledger.Claim {
	return rig.As[ledger.Claim](api.For(user).Claim(id).Want(http.StatusCreated))
}

func staff(api *rig.API, role string) rig.Caller {
	issued := api.Admin().Post("/v1/admin/keys", fmt.Sprintf(`{"name": "the %s", "role": %[1]q}`, role)).Want(http.StatusCreated)
	return api.Bearer(rig.As[admin.Key](issued).Secret)
}

// actions returns the names in the action log, newest first.
func actions(api *rig.API, query string) (names []string) {
	for _, a := range rig.As[page.Page[actionlog.Action]](api.Admin().Get("/v1/admin/actions" + query).Want(http.StatusOK)).Items {
		names = append(names, a.Action)
	}
	return names
}

// records decodes JSON Lines.
func records(t *testing.T, file []byte) (rows []map[string]any) {
	t.Helper()
	for line := range bytes.Lines(file) {
		var row map[string]any
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		rows = append(rows, row)
	}
	return rows
}

func column(rows []map[string]any, name string) (values []any) {
	for _, row := range rows {
		values = append(values, row[name])
	}
	return values
}

func execute(t *testing.T, site *rig.Site, sql string, args ...any) {
	t.Helper()
	if _, err := site.DB.Pool.Exec(t.Context(), sql, args...); err != nil {
		t.Fatal(err)
	}
}

// sendCutOff ends a request one byte before its declared length, and returns the answer's status.
func sendCutOff(t *testing.T, api *rig.API, method, path, body string) int {
	t.Helper()
	addr, err := net.ResolveTCPAddr("tcp", strings.TrimPrefix(api.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := net.DialTCP("tcp", nil, addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", method, path, rig.AdminKey, len(body)+1, body)
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}
