package sale

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
	"doorbuster/internal/testbed"
)

func codeList(from, to int) string {
	var list strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&list, "CODE-%d\n", i)
	}
	return list.String()
}

func TestBatchesAddUpAndOlderOnesGoFirst(t *testing.T) {
	t.Parallel()
	api := rig.New(t).StartAPI()
	api.Sale("digits", "", 0)
	const batches = "/v1/admin/coupons/digits/batches?online=true&accept=zeros_dropped"
	api.Admin().Post(batches, "0\n007\n7\n").Want(http.StatusCreated)
	api.Admin().Post(batches, `{"codes": ["7", "00"]}`).Want(http.StatusCreated)
	form := "--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"c.csv\"\r\n\r\nnote,code\nhello,07\n\r\n--x--\r\n"
	api.Admin().With("Content-Type", "multipart/form-data; boundary=x").Post(batches, form).Want(http.StatusCreated)

	var codes []string
	for i := range 5 {
		codes = append(codes, rig.As[ledger.Claim](api.For(user(i)).Claim("digits").Want(http.StatusCreated)).Code)
	}
	if want := []string{"0", "007", "7", "00", "07"}; !slices.Equal(codes, want) {
		t.Errorf("codes went out as %q, want %q", codes, want)
	}
	api.For("late").Claim("digits").Refused(http.StatusConflict, "sold_out")
}

func TestOverlappingUploadsStoreEachCodeOnce(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	apis := []*rig.Process{site.StartAPI(), site.StartAPI()}
	apis[0].Sale("one", "", 0)
	apis[0].Sale("other", "", 0)

	targets := []string{"one", "one", "other", "other"}
	answers := rig.Crowd(4, 4, func(i int) rig.Answer {
		return apis[i%2].Admin().Post("/v1/admin/coupons/"+targets[i]+"/batches?online=true", codeList(i*1000, i*1000+3000)+fmt.Sprintf("OWN-%d\n", i))
	})

	var added int64
	for _, a := range answers {
		added += rig.As[coupon.Report](a.Want(http.StatusCreated)).Added
	}
	if available := apis[1].View("one").Stock.Available + apis[1].View("other").Stock.Available; added != 6004 || available != 6004 {
		t.Errorf("%d codes were added and %d are available, want 6004", added, available)
	}
}

func TestUploadFrozenPastItsLeaseChangesNothing(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	frozen, awake := site.StartAPI("DOORBUSTER_LOCK_LEASE=1s", "DOORBUSTER_FREEZE_AT=upload.staged"), site.StartAPI()
	awake.Sale("ice", "", 2)

	answered := make(chan rig.Answer)
	go func() { answered <- frozen.Admin().Post("/v1/admin/coupons/ice/batches?online=true", codeList(0, 100)) }()
	testbed.Eventually(t, "the upload is frozen", frozen.Crashed)
	awake.Admin().Post("/v1/admin/coupons/ice/rebuild", "").Want(http.StatusOK) // a writer, who waits out the lease
	frozen.Signal(syscall.SIGCONT)

	(<-answered).Refused(http.StatusServiceUnavailable, "unavailable")
	if stock := awake.View("ice").Stock; stock.Total != 2 {
		t.Errorf("stock is %+v", stock)
	}
	awake.Admin().Post("/v1/admin/coupons/ice/batches", codeList(0, 100)).Want(http.StatusCreated)
}

func TestHeldLockMakesAWriterBusyUntilItIsForcedOpen(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	frozen, awake := site.StartAPI("DOORBUSTER_FREEZE_AT=upload.staged"), site.StartAPI("DOORBUSTER_LOCK_WAIT=200ms")
	awake.Sale("held", "", 2)
	answered := make(chan rig.Answer)
	go func() { answered <- frozen.Admin().Post("/v1/admin/coupons/held/batches", codeList(0, 10)) }()
	testbed.Eventually(t, "the upload is frozen", frozen.Crashed)

	awake.For("ann").Claim("held").Want(http.StatusCreated)
	awake.Admin().Post("/v1/admin/coupons/held/rebuild", "").Refused(http.StatusConflict, "busy")
	holds := rig.As[page.Page[lock.Info]](awake.Admin().Get("/v1/admin/locks")).Items
	if !slices.ContainsFunc(holds, func(h lock.Info) bool { return h.Name == "coupon:held" && h.Mode == lock.Read }) {
		t.Fatalf("the upload's hold is not among %+v", holds)
	}
	awake.Admin().Delete("/v1/admin/locks/coupon:held").Want(http.StatusNoContent)
	awake.Admin().Post("/v1/admin/coupons/held/rebuild", "").Want(http.StatusOK)

	// By its own clock the upload's lease still runs, so it is the fence that stops it.
	frozen.Signal(syscall.SIGCONT)
	(<-answered).Refused(http.StatusServiceUnavailable, "unavailable")
	if stock := awake.View("held").Stock; stock.Total != 2 {
		t.Errorf("stock is %+v", stock)
	}
}
