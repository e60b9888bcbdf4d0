package model

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// secretLooking says, for each column whose name or type suggests a secret, why a backup may have it. An empty reason means that
// the column is sealed. A new column fails the test until somebody has thought about it.
var secretLooking = map[string]string{
	"address_key.key": "", "codes.code": "", "codes.details": "", "coupons.code": "", "draws.secret": "", "guest_key.key": "",
	"requests.answer": "", "ticket_key.key": "", "webhooks.old_secret": "", "webhooks.secret": "", "webhooks.url": "",

	"admin_keys.digest":       "a digest of 256 random bits",
	"barriers.token":          "names a barrier in a queue",
	"claims.idempotency_key":  "a digest",
	"coupons.image_url":       "shoppers see it",
	"coupons.use_url":         "shoppers see it, and it has only a placeholder for the code",
	"dead_letters.entry":      "a queue item, which knows units only by their numbers",
	"draw_places.first_key":   "anybody can work it out after the draw",
	"earlier_bars.digest":     "a digest of a user's id",
	"erased_users.digest":     "a digest of a user's id",
	"erasure_key.key":         "PostgreSQL itself makes digests with it; it opens nothing, and only tests a guess of a user's id",
	"feed.payload":            "changes of claims, without their codes",
	"guest_sign_ins.block":    "a keyed digest",
	"guest_sign_ins.link":     "a keyed digest",
	"guest_sign_ins.mailbox":  "a digest of an address",
	"guest_sign_ins.network":  "a keyed digest",
	"guest_sign_ins.pin":      "a keyed digest",
	"guest_sign_ins.proof":    "a proof of work that is spent",
	"guest_sign_outs.mailbox": "a digest of an address",
	"guests.mailbox":          "a digest of an address",
	"mails.key":               "a Message-ID",
	"notices.key":             "names the news",
	"requests.content":        "a digest",
	"requests.key":            "a digest",
	"webhook_deliveries.body": "events, which have no field for a code",
}

// backup is a run of the model on a site with a key, and the secrets that the run has come across.
type backup struct {
	*world
	secrets map[string]string // what each one is
}

func (b backup) note(what string, secrets ...string) {
	for _, secret := range secrets {
		if secret != "" {
			b.secrets[secret] = what
		}
	}
}

// The model draws every route that changes something, except those that this test then calls itself. Whatever any feature
// stores is in the dump, and whatever it only stages, looks for or deletes again is in what was sent to PostgreSQL.
func TestABackupShowsNoCode(t *testing.T) {
	b := backup{secrets: map[string]string{}}
	var link *testbed.FaultProxy
	var keys []string
	b.world = newWorld(t, *firstSeed, func(site *rig.Site) []rig.Adjustment {
		site.UseKeys(rig.CodeKey)
		var stored [][]byte
		err := site.DB.Pool.QueryRow(t.Context(),
			`SELECT ARRAY(SELECT key FROM guest_key UNION SELECT key FROM ticket_key UNION SELECT key FROM address_key)`).Scan(&stored)
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range stored {
			keys = append(keys, string(key))
		}
		var through rig.Adjustment
		link, through = site.PostgresLink()
		link.Record()
		return []rig.Adjustment{through, rig.AllowLocalWebhooks}
	})
	b.note("a signing key", keys...)
	b.note("a credential", rig.CodeKey, rig.AdminKey, rig.ServiceKey, rig.JWTSecret)
	hook := b.useWebhooks()
	b.run(*steps)
	b.noteModel()
	b.useUploads()
	testbed.Eventually(t, "the webhook has deliveries", func() bool { return strings.Contains(string(b.api.Admin().Get(hook+"/deliveries").Body), "delivered") })
	drawSecret, sentBeforeTheDraw := b.useDraw(link)

	b.wantNoneIn("what was sent to PostgreSQL", link.Requests())
	if excerpt := testbed.Leak(sentBeforeTheDraw, drawSecret); excerpt != "" {
		t.Errorf("PostgreSQL was sent a draw's secret before the draw: %q", excerpt)
	}
	b.note("a draw's secret", drawSecret)
	dump := b.site.Dump()
	b.wantNoneIn("the dump", dump)
	if testbed.Leak(dump, "raffle-of-the-backup") == "" || testbed.Leak(link.Requests(), "raffle-of-the-backup") == "" {
		t.Error("the search does not even find a coupon's id")
	}
	b.wantColumnsAccountedFor()
}

func (b backup) wantNoneIn(where, text string) {
	for secret, what := range b.secrets {
		if excerpt := testbed.Leak(text, secret); excerpt != "" {
			b.t.Errorf("%s shows %s, %q: %q", where, what, secret, excerpt)
		}
	}
}

func (b backup) noteModel() {
	for _, c := range b.coupons {
		b.note("a shared code", c.Code)
		for _, batch := range c.batches {
			b.note("an uploaded code", batch.codes...)
			b.note("a PIN", slices.Collect(maps.Values(batch.pins))...)
		}
	}
	for _, cl := range b.claims {
		b.note("a claimed code", cl.code, strings.ReplaceAll(cl.code, "-", ""))
	}
	for _, a := range b.accounts {
		b.note("a guest's token", a.token)
	}
	for _, m := range b.smtp.Mails() {
		if _, link, signsIn := strings.Cut(m.Text, "#guest="); signsIn {
			b.note("a guest's link", strings.Fields(link)[0])
		}
	}
}

func (b backup) useWebhooks() (path string) {
	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.t.Cleanup(shop.Close)
	type webhook struct{ ID, Secret string }
	create := func() webhook {
		return rig.As[webhook](b.api.Admin().With("Idempotency-Key", "hook").Post("/v1/admin/webhooks", object{"url": shop.URL + "/token-in-a-url"}.String()))
	}
	first := create()
	path = "/v1/admin/webhooks/" + first.ID
	second := rig.As[webhook](b.api.Admin().Patch(path, `{"new_secret": true}`).Want(http.StatusOK))
	if repeat := create(); repeat != first || first.Secret == "" {
		b.t.Errorf("a repeat gets %v for %v", repeat, first)
	}
	b.note("a webhook's secret", strings.TrimPrefix(first.Secret, "whsec_"), strings.TrimPrefix(second.Secret, "whsec_"), "token-in-a-url")
	return path
}

// useUploads sends all that an upload's report or refusal quotes, and has staff look the codes up.
func (b backup) useUploads() {
	const coupon = "/v1/admin/coupons/cards-of-the-backup"
	admin := b.api.Admin()
	admin.Post("/v1/admin/coupons", `{"id": "cards-of-the-backup", "name": "Cards", "case_sensitive": true, "mail": true}`).Want(http.StatusCreated)
	upload := func(query, rows string) rig.Answer {
		return admin.With("Idempotency-Key", b.name("upload")).Post(coupon+"/batches?online=true&keep=pin&expires_column=expires"+query, "code,pin,expires\n"+rows)
	}
	upload("", "Gift-Kqzv-1,PinKqzv1,\nGift-Kqzv-1,PinKqzv2,\nGift-Kqzv-3,PinKqzv3,2001-01-31\n000918273645546,PinKqzv4,\n").Want(http.StatusCreated)
	alike := "GiftKqzv1,PinKqzv5,\n918273645546,PinKqzv6,\n"
	upload("", alike).Want(http.StatusUnprocessableEntity)
	upload("&accept=look_alike,zeros_dropped&dry_run=true", alike).Want(http.StatusOK)
	upload("&accept=look_alike,zeros_dropped", alike).Want(http.StatusCreated)
	b.note("a part of a card", "Gift-Kqzv", "GiftKqzv", "PinKqzv", "918273645546")

	generated := admin.With("Idempotency-Key", "generate").Post(coupon+"/batches", `{"generate": {"count": 3}}`).Want(http.StatusCreated)
	b.note("a generated code", rig.As[struct{ Sample []string }](generated).Sample...)
	b.api.For("fay@example.com").Claim("cards-of-the-backup").Want(http.StatusCreated)
	b.api.Service().Post("/v1/codes/redeem", `{"code": "Gift-Kqzv-1", "order_ref": "order-of-the-backup"}`).Want(http.StatusOK)
	b.api.Service().Post("/v1/codes/redeem", `{"code": "Gift-Kqzv-9", "order_ref": "order-of-the-backup"}`).Want(http.StatusNotFound)
	if found := admin.Post("/v1/admin/find", `{"text": "Gift-Kqzv-1"}`).Want(http.StatusOK); !strings.Contains(string(found.Body), "PinKqzv1") {
		b.t.Errorf("Find does not show the card: %s", found)
	}

	admin.Post("/v1/admin/coupons", `{"id": "shared-of-the-backup", "name": "Shared", "kind": "shared", "code": "Kqzv-First"}`).Want(http.StatusCreated)
	admin.Patch("/v1/admin/coupons/shared-of-the-backup", `{"code": "Kqzv-Second"}`).Want(http.StatusOK)
	b.note("a shared code", "Kqzv-First", "KqzvFirst", "Kqzv-Second", "KqzvSecond")
}

// useDraw holds a draw whose secret the model has not replaced.
func (b backup) useDraw(link *testbed.FaultProxy) (secret, sentBefore string) {
	const id = "raffle-of-the-backup"
	b.api.Sale(id, fmt.Sprintf(`"allocation": "raffle", "starts_at": %q`, time.Now().Add(time.Hour).Format(time.RFC3339)), 1)
	b.api.For("fay").Post("/v1/coupons/"+id+"/entries", "").Want(http.StatusCreated)
	b.api.WantSound(id)
	sentBefore = link.Requests()
	b.api.Reach(b.site.DB.Pool, id, "starts_at")
	testbed.Eventually(b.t, "the raffle is drawn", func() bool {
		secret = rig.As[struct{ Secret string }](b.api.Anybody().Get("/v1/coupons/" + id + "/draw")).Secret
		return secret != ""
	})
	return secret, sentBefore
}

func (b backup) wantColumnsAccountedFor() {
	var columns []string
	err := b.site.DB.Pool.QueryRow(b.t.Context(), `SELECT ARRAY(SELECT table_name || '.' || column_name FROM information_schema.columns
		WHERE table_schema = current_schema() AND (data_type = 'bytea' OR data_type IN ('text', 'json', 'jsonb', 'ARRAY')
			AND column_name ~ '(^|_)(code|details|pin|secret|key|token|password|verifier|url|answer)s?($|_)'))`).Scan(&columns)
	if err != nil {
		b.t.Fatal(err)
	}
	for _, column := range columns {
		if _, listed := secretLooking[column]; !listed {
			b.t.Errorf("%s may hold a secret: seal it (docs/contributing/recipes.md), or say in secretLooking why it needs no seal", column)
		}
	}
	for column, reason := range secretLooking {
		if !slices.Contains(columns, column) {
			b.t.Errorf("secretLooking lists %s, which is no such column", column)
		}
		if reason != "" {
			continue
		}
		table, name, _ := strings.Cut(column, ".")
		var sealed bool // as text or as JSON, or else in the hex of a bytea
		err := b.site.DB.Pool.QueryRow(b.t.Context(), fmt.Sprintf(`SELECT EXISTS (SELECT FROM %s WHERE %s::text ~ '^("? [0-9a-f]{8}:|\\x20.{16}3a)')`, table, name)).Scan(&sealed)
		if err != nil || !sealed {
			b.t.Errorf("the run has sealed nothing into %s: %v", column, err)
		}
	}
}
