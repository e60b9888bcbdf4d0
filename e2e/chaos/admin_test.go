//go:build chaos

package chaos

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
)

// crashDuring sends one request to an API of its own, which dies at point.
func (s *sale) crashDuring(point, method, path, body string) {
	s.t.Helper()
	doomed := s.site.StartAPI(crashAt(point, 1))
	if a := doomed.Admin().Do(method, path, body); a.Err == nil {
		s.t.Fatalf("the API outlived %s: %v", point, a)
	}
	s.awaitCrash(doomed, point)
}

func TestAPIDiesDuringAnUpload(t *testing.T) {
	t.Parallel()
	const size = 20
	s, _ := usualHost(t).usualSale()
	c := s.coupon("sharded")
	for _, step := range []struct {
		point  string
		stored int
	}{{"upload.staged", 0}, {"upload.publishing", 0}, {"admin.committed", size}, {"op.applied", size}} {
		name := strings.ReplaceAll(step.point, ".", "")
		path, body := c.path()+"/batches?online=true", c.upload(name, size)
		s.crashDuring(step.point, http.MethodPost, path, body)
		if n := s.count(`SELECT count(*) FROM codes WHERE strpos(code, $1) > 0`, name); n != step.stored {
			t.Errorf("after a crash at %s, %d codes are stored; want %d", step.point, n, step.stored)
		}
		if step.stored == 0 { // the others are left to the worker
			s.admin(http.MethodPost, path, body)
		}
		s.awaitOps()
		c.stocked.Add(size)
	}
	s.finish()
}

func TestAPIDiesPuttingABatchOnline(t *testing.T) {
	t.Parallel()
	const size = 20
	s, _ := usualHost(t).usualSale()
	for _, id := range []string{"sharded", "plain"} {
		for _, point := range []string{"admin.committed", "op.applied"} {
			c := s.coupon(id)
			batch := rig.As[struct{ ID string }](s.admin(http.MethodPost, c.path()+"/batches", c.upload(point, size)))
			s.crashDuring(point, http.MethodPatch, c.path()+"/batches/"+batch.ID, `{"online": true}`)
			s.awaitOps()
			c.stocked.Add(size)
		}
	}
	s.finish()
}

// The pause has reached Redis, and the worker has to set its cutoff. The claims that were queued before it must stand.
func TestAPIDiesBeforeAPauseHasItsCutoff(t *testing.T) {
	t.Parallel()
	s, _ := usualHost(t).usualSale()
	const withoutCutoff = `SELECT count(*) FROM shards WHERE cutoff < restriction`
	s.whileQueued(func() {
		for _, id := range []string{"plain", "sharded"} {
			s.crashDuring("ops.applied-all", http.MethodPatch, s.coupon(id).path(), `{"paused": true}`)
		}
		// The pause is not in force while those claims cannot be recorded.
		s.api.Admin().Do(http.MethodPatch, s.coupon("plain").path(), `{"paused": true}`).Want(http.StatusServiceUnavailable)
		if s.count(withoutCutoff) == 0 {
			t.Error("the pauses got their cutoffs ahead of the queued claims")
		}
	})
	s.await("the pauses have their cutoffs", func() bool { return s.count(withoutCutoff) == 0 })
	s.awaitRefusal("paused")
	s.pauseAll(false)
	s.finish()
}

var reconcilePoints = []string{"reconcile.closed", "reconcile.settled", "reconcile.raised", "reconcile.loaded"}

// Nobody asks for the rebuild again: the other processes have to notice.
func TestAPIDiesDuringARebuild(t *testing.T) {
	t.Parallel()
	for _, point := range append([]string{"op.applied"}, reconcilePoints...) {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			s, _ := usualHost(t).usualSale()
			for _, id := range []string{"sharded", "plain"} {
				s.crashDuring(point, http.MethodPost, s.coupon(id).path()+"/rebuild", "")
			}
			s.awaitReconcile("plain", 1)
			s.finish()
		})
	}
}

// The sleeper's lock runs out, and it wakes when its work has been done over.
func TestAPIFrozenDuringARebuild(t *testing.T) {
	t.Parallel()
	for _, point := range reconcilePoints {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			s, _ := usualHost(t).usualSale()
			frozen, answered := s.site.StartAPI(freezeAt(point)), make(chan struct{})
			go func() {
				defer close(answered)
				frozen.Admin().Post(s.coupon("sharded").path()+"/rebuild", "")
			}()
			s.await("the API is frozen", frozen.Crashed)
			s.awaitReconcile("sharded", 1)
			frozen.Signal(syscall.SIGCONT)
			<-answered
			s.finish()
		})
	}
}
