package audits

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

var metricName = regexp.MustCompile(`doorbuster_\w+`)

// scraper returns a setting that serves metrics, and a way to read them.
func scraper(t *testing.T) (serve func(*app.Settings), scrape func() string) {
	addr := testbed.FreeAddr(t)
	return func(s *app.Settings) { s.MetricsAddr = addr }, func() string {
		response, err := http.Get("http://" + addr + "/metrics")
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // a part of it matches less
		return string(body)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEitherProgramReportsTheInstallation(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	onAPI, fromAPI := scraper(t)
	onWorker, fromWorker := scraper(t)
	await := func(scrape func() string, lines ...string) {
		t.Helper()
		for _, line := range lines {
			pattern := regexp.MustCompile(`(?m)^doorbuster_` + line + `$`)
			testbed.Eventually(t, line, func() bool { return pattern.MatchString(scrape()) })
		}
	}
	api := site.Serve(onAPI)
	s := newSale(t, site, api, "watched", "", 5)
	release := site.BlockDrains()
	rig.Crowd(2, 2, func(i int) rig.Answer { return api.For(fmt.Sprint("u", i)).Claim(s.id) })
	s.redis("RPUSH", s.shard.Lane().Queue(), "torn")
	s.sql(`INSERT INTO shard_ops VALUES ($1 || '-gone', 1, 0, 1, '{}', now() - interval '1 hour')`)
	await(fromAPI, `instances{role="worker"} 0`, `instances{role="api"} 1`, `queue_claims{lane="\d+"} 2`, `queue_age_seconds{lane="\d+"} \d+\.\d+`,
		`outstanding_ops 1`, `outstanding_ops_age_seconds 36\d\d.*`, `dead_letters 0`, `redis_memory_bytes [1-9].*`)

	release()
	stop := site.Work(onWorker)
	await(fromWorker, `instances{role="worker"} 1`, `dead_letters 1`, `drained_claims_total{result="confirmed"} .*`)
	served := fromWorker()
	for _, file := range []string{"deploy/alerts.yml", "docs/operating/monitoring.md", "docs/operating/operations.md"} {
		for _, name := range metricName.FindAllString(readFile(t, file), -1) {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(served) {
				t.Errorf("%s names %s, which is not served", file, name)
			}
		}
	}

	stop()
	await(fromAPI, `instances{role="worker"} 0`)
	site.Redis.Kill()
	await(fromAPI, `server_up{server="redis"} 0`, `server_up{server="postgres"} 1`)
	if strings.Contains(fromAPI(), "doorbuster_instances") {
		t.Error("figures of a Redis that is down are still served")
	}
}

func TestEveryAlertIsTestedAndExplained(t *testing.T) {
	t.Parallel()
	promtool, err := localstack.PromtoolProgram.Find()
	if err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"check", "rules", "../../deploy/alerts.yml"}, {"test", "rules", "../../deploy/alerts_test.yml"}} {
		if output, err := exec.Command(promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, output)
		}
	}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, "deploy/alerts.yml"), -1) {
		for _, file := range []string{"deploy/alerts_test.yml", "docs/operating/operations.md"} {
			if !strings.Contains(readFile(t, file), alert[1]) {
				t.Errorf("%s leaves out %s", file, alert[1])
			}
		}
	}
}
