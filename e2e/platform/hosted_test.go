package platform

import (
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/store"
	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

func runSQL(t *testing.T, db *testbed.Database, sql string) {
	t.Helper()
	_, err := db.Pool.Exec(t.Context(), sql)
	must(t, err)
}

func doctorSays(t *testing.T, api *rig.API, name string) doctor.Check {
	t.Helper()
	for _, c := range rig.As[doctor.Report](api.Admin().Get("/v1/admin/doctor").Want(http.StatusOK)).Checks {
		if c.Name == name {
			return c
		}
	}
	t.Fatalf("the doctor has no check %s", name)
	return doctor.Check{}
}

// The default privileges are Supabase's.
func TestStrangersLoseTheirRightsOnOurTablesAlone(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	site.DB = testbed.EmptyPostgres(t)
	site.Env = append(site.Env, "DOORBUSTER_DATABASE_URL="+site.DB.URL)
	runSQL(t, site.DB, `CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE tenant LOGIN;
		ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon, authenticated, tenant;
		ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO anon, authenticated, tenant;
		CREATE TABLE products (id serial)`)
	api := site.StartAPI().API
	sell(t, api)
	open := column(t, site, `SELECT DISTINCT relname::text FROM pg_class, aclexplode(relacl) WHERE grantee IN ('anon'::regrole, 'authenticated'::regrole) ORDER BY 1`)
	if got := strings.Join(open, " "); got != "products products_id_seq" {
		t.Errorf("strangers can use %s", got)
	}

	runSQL(t, site.DB, `GRANT SELECT (code) ON codes TO PUBLIC`)
	if c := doctorSays(t, api, "grants"); c.Status != doctor.Fail {
		t.Errorf("after a new grant: %+v", c)
	}
	wantRefusal(t, site, "as the tables' owner", "DOORBUSTER_DATABASE_URL="+site.DB.URL+"&user=tenant")
	site.StartWorker()
	if c := doctorSays(t, api, "grants"); c.Status != doctor.Pass {
		t.Errorf("after the owner's start: %+v", c)
	}
}

// Aurora has no positions in a write-ahead log.
func TestAServerThatHidesItsLog(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	runSQL(t, site.DB, `CREATE ROLE aurora LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO aurora; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO aurora;
		REVOKE EXECUTE ON FUNCTION pg_current_wal_insert_lsn, pg_current_wal_lsn FROM PUBLIC`)
	url := "DOORBUSTER_DATABASE_URL=" + site.DB.URL + "&user=aurora"
	sell(t, site.StartAPI(url).API)

	runSQL(t, site.DB, `REVOKE EXECUTE ON FUNCTION pg_current_snapshot FROM PUBLIC`)
	wantRefusal(t, site, "permission denied for function pg_current_snapshot", url)
}

func TestDatabasesInOtherEncodings(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	in := func(encoding string) string {
		name := strings.ToLower("in_" + encoding)
		runSQL(t, site.DB, `CREATE DATABASE `+name+` TEMPLATE template0 LOCALE 'C' ENCODING '`+encoding+`'`)
		return "DOORBUSTER_DATABASE_URL=" + localstack.PostgresURL(site.DB.Addr, "", name)
	}
	wantRefusal(t, site, "LATIN1", in("LATIN1"))
	api := site.StartAPI(in("SQL_ASCII")).API
	api.Sale("tea", "", 1)
	api.For("用户").Claim("tea").Want(http.StatusCreated)
	if wallet := string(api.For("用户").Get("/v1/me/claims").Want(http.StatusOK).Body); !strings.Contains(wallet, "用户") {
		t.Errorf("the wallet is %s", wallet)
	}
}

func TestPgBouncerThatTakesItsServersInTurn(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	pooled := startPgBouncer(t, site, "pool_mode = transaction\nserver_round_robin = 1\ndefault_pool_size = 2")
	var busy [2]*pgconn.PgConn // so that the pool has two servers, like the two sessions that probe it
	for i := range busy {
		conn, err := pgconn.Connect(t.Context(), strings.Split(pooled, "&")[0]) // without the pool's own parameters
		must(t, err)
		defer conn.Close(t.Context())
		must(t, conn.Exec(t.Context(), `BEGIN`).Close())
		busy[i] = conn
	}
	for _, conn := range busy {
		must(t, conn.Exec(t.Context(), `COMMIT`).Close())
	}
	wantRefusal(t, site, "set DOORBUSTER_DATABASE_DIRECT_URL", "DOORBUSTER_DATABASE_URL="+pooled)
}

func TestCommitsWaitForTheDiskWhateverTheServerIsSetTo(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{"off": "on", "local": "local", "remote_apply": "remote_apply"} {
		site := rig.New(t)
		runSQL(t, site.DB, `ALTER DATABASE `+site.DB.Pool.Config().ConnConfig.Database+` SET synchronous_commit = `+set)
		direct, err := store.OpenPostgres(t.Context(), site.DB.URL)
		must(t, err)
		t.Cleanup(direct.Close)
		pooled, err := store.OpenPooledPostgres(t.Context(), startPgBouncer(t, site, "pool_mode = transaction"), site.DB.URL)
		must(t, err)
		t.Cleanup(pooled.Close)
		for way, pool := range map[string]*pgxpool.Pool{"direct": direct, "pooled": pooled} {
			var inTx, inSession string
			must(t, store.Tx(t.Context(), pool, func(tx pgx.Tx) error { return tx.QueryRow(t.Context(), `SHOW synchronous_commit`).Scan(&inTx) }))
			must(t, store.WithSession(t.Context(), pool, func(conn *pgx.Conn) error {
				return conn.QueryRow(t.Context(), `SHOW synchronous_commit`).Scan(&inSession)
			}))
			if inTx != want || inSession != want {
				t.Errorf("%s, set to %s: a transaction has %s and a session %s, want %s", way, set, inTx, inSession, want)
			}
		}
	}
}

func TestTheDoctorNamesAnAsynchronousStandbyAndTheTimeZones(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	site.DB = testbed.PrivatePostgres(t).Database
	api := site.Serve()
	if c := doctorSays(t, api, "standbys"); c.Status != doctor.Pass {
		t.Errorf("without a standby: %+v", c)
	}
	standby, err := pgconn.Connect(t.Context(), site.DB.URL+"&replication=true&application_name=spare")
	must(t, err)
	defer standby.Close(t.Context())
	if c := doctorSays(t, api, "standbys"); c.Status != doctor.Warn || !strings.Contains(c.Detail, "spare") {
		t.Errorf("with one: %+v", c)
	}
	if c := doctorSays(t, api, "time_zones"); !strings.Contains(c.Detail, "edition") {
		t.Errorf("%+v", c)
	}
}
