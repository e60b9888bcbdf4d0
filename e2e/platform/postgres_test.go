package platform

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/store"
	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

// startPgBouncer returns the URL of the site's database behind a pooler.
func startPgBouncer(t *testing.T, site *rig.Site, settings string) string {
	addr := testbed.FreeAddr(t)
	if os.Geteuid() == 0 {
		settings += "\nuser = nobody"
	}
	serve(t, localstack.PgBouncerProgram, addr, writeFile(t, "pgbouncer.ini", fmt.Sprintf(`[databases]
* = host=%s port=%s user=postgres
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]s
unix_socket_dir =
auth_type = any
log_connections = 0
log_disconnections = 0
%s`, loopback, portOf(site.DB.Addr), portOf(addr), settings)))
	return strings.Replace(site.DB.URL, site.DB.Addr, addr, 1)
}

func TestPgBouncerInSessionModeWithAClientCertificate(t *testing.T) {
	t.Parallel()
	site, ca := rig.New(t), issue(t, nil, "authority")
	own, client := issue(t, ca, loopback), issue(t, ca, "doorbuster")
	pooled := startPgBouncer(t, site, fmt.Sprintf("pool_mode = session\nclient_tls_sslmode = verify-full\nclient_tls_ca_file = %s\n"+
		"client_tls_cert_file = %s\nclient_tls_key_file = %s", ca.cert, own.cert, own.key))
	pooled = "DOORBUSTER_DATABASE_URL=" + strings.Replace(pooled, "sslmode=disable", "sslmode=verify-full&sslrootcert="+ca.cert, 1)
	wantRefusal(t, site, "certificate", pooled)
	site.Env = append(site.Env, pooled+"&sslcert="+client.cert+"&sslkey="+client.key)
	site.StartWorker()
	sell(t, site.StartAPI().API)
}

func TestPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	site.DB = testbed.EmptyPostgres(t)
	direct, pooled := site.DB.URL, startPgBouncer(t, site, "pool_mode = transaction\ndefault_pool_size = 5")
	site.Env = append(site.Env, "DOORBUSTER_DATABASE_URL="+pooled)
	wantRefusal(t, site, "set DOORBUSTER_DATABASE_DIRECT_URL")
	wantRefusal(t, site, "transaction mode", "DOORBUSTER_DATABASE_DIRECT_URL="+pooled)
	wantRefusal(t, site, "another database", "DOORBUSTER_DATABASE_DIRECT_URL="+testbed.Postgres(t).URL)

	site.Env = append(site.Env, "DOORBUSTER_DATABASE_DIRECT_URL="+direct)
	worker, api := site.StartWorker(), site.StartAPI()
	sell(t, api.API)
	leaveTraces(t, site, api.API, "ada", testbed.FreeAddr(t))
	api.Admin().Delete("/v1/admin/users/ada").Want(http.StatusOK)
	if said := worker.Output() + api.Output(); strings.Contains(said, "SQLSTATE") {
		t.Errorf("a statement failed:\n%s", said)
	}

	pool, err := store.OpenPooledPostgres(t.Context(), pooled, direct)
	must(t, err)
	defer pool.Close()
	var limit string
	must(t, store.Tx(t.Context(), pool, func(tx pgx.Tx) error {
		return tx.QueryRow(t.Context(), `SHOW idle_in_transaction_session_timeout`).Scan(&limit)
	}))
	if limit != "5s" {
		t.Errorf("a transaction may idle for %q", limit)
	}
}

func TestARoleThatMayNotCreateTables(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	empty := testbed.EmptyPostgres(t)
	_, err := empty.Pool.Exec(t.Context(), `CREATE ROLE clerk LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC`)
	must(t, err)
	asClerk := func(db *testbed.Database) string { return "DOORBUSTER_DATABASE_URL=" + db.URL + "&user=clerk" }
	wantRefusal(t, site, "the role clerk may not create or alter tables", asClerk(empty))

	_, err = site.DB.Pool.Exec(t.Context(), `GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO clerk;
		GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA public TO clerk`)
	must(t, err)
	site.StartWorker(asClerk(site.DB))
	sell(t, site.StartAPI(asClerk(site.DB)).API)
}

// relay passes connections on to addr, and lets pass copy each direction.
func relay(t *testing.T, addr string, pass func(to io.Writer, from io.Reader, isAnswer bool)) string {
	listener, err := net.Listen("tcp", loopback+":0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	copyAll := func(to, from net.Conn, isAnswer bool) {
		pass(to, from, isAnswer)
		to.Close()
		from.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", addr); err == nil {
				go copyAll(server, client, false)
				go copyAll(client, server, true)
			}
		}
	}()
	return listener.Addr().String()
}

// The relay misspells the parameter, so the server refuses it as one would that lacks it.
func TestAServerThatCannotCheckItsClients(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	var refused atomic.Bool
	addr := relay(t, site.DB.Addr, func(to io.Writer, from io.Reader, _ bool) {
		buffer := make([]byte, 1<<16)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			refused.CompareAndSwap(false, bytes.Contains(buffer[:n], []byte("unrecognized configuration parameter")))
			_, _ = to.Write(bytes.ReplaceAll(buffer[:n], []byte("check_interval"), []byte("check_intervax")))
		}
	})
	site.Serve(func(s *app.Settings) { s.DatabaseURL = strings.Replace(s.DatabaseURL, site.DB.Addr, addr, 1) }).Sale("tea", "", 3)
	if !refused.Load() {
		t.Error("the server refused nothing")
	}
}
