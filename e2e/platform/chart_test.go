//go:build chart

package platform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"doorbuster/e2e/rig"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

const chart = "../../deploy/helm/doorbuster"

// manifest is as much of one as running its container needs.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		ScaleTargetRef struct{ Name string }
		Template       struct {
			Spec struct{ InitContainers, Containers []container }
		}
	}
}

type container struct {
	Name    string
	Command []string
	Env     []struct{ Name, Value string }
	Ports   []struct {
		Name          string
		ContainerPort int
	}
	StartupProbe, LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path, Port string } }
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// render returns the chart's manifests as JSON.
func render(t *testing.T, args ...string) (manifests [][]byte) {
	for document := range strings.SplitSeq(run(t, "", "helm", append([]string{"template", "sale", chart}, args...)...), "\n---\n") {
		encoded, err := yaml.YAMLToJSONStrict([]byte(document))
		must(t, err)
		if string(encoded) != "null" {
			manifests = append(manifests, encoded)
		}
	}
	return manifests
}

// The types are generated from Kubernetes' OpenAPI description, and refuse unknown, missing and mistyped fields.
func TestTheChartFitsTheKubernetesSchemas(t *testing.T) {
	t.Parallel()
	run(t, "", "helm", "lint", "--strict", chart)
	var source strings.Builder
	for i, encoded := range slices.Concat(render(t), render(t, "--set", "api.autoscaling.enabled=false,env.OTEL_SERVICE_NAME=sale,image.pullSecrets[0].name=ours")) {
		var m struct{ APIVersion, Kind string }
		must(t, json.Unmarshal(encoded, &m))
		if !strings.Contains(m.APIVersion, "/") {
			m.APIVersion = "core/" + m.APIVersion
		}
		fmt.Fprintf(&source, "export const m%d: import('kubernetes-types/%s.js').%s = %s;\n", i, m.APIVersion, m.Kind, encoded)
	}
	dir, err := rig.NodeFolder(t.Context())
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "chart.ts"), []byte(source.String()), 0o600))
	run(t, dir, filepath.Join(dir, "node_modules", ".bin", "tsc"), "--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext", "chart.ts")
}

// Helm deletes the Deployments that a new chart no longer has, and that stops the earlier build.
func TestTheChartNamesItsDeploymentsForTheSchema(t *testing.T) {
	t.Parallel()
	var names []string
	for _, encoded := range render(t) {
		var m manifest
		must(t, json.Unmarshal(encoded, &m))
		switch {
		case bytes.Contains(encoded, []byte("helm.sh/hook")):
			t.Errorf("%s is a hook, which would run beside the earlier build", m.Metadata.Name)
		case m.Kind == "Deployment":
			names = append(names, m.Metadata.Name)
		case m.Kind == "HorizontalPodAutoscaler":
			names = append(names, m.Spec.ScaleTargetRef.Name)
		}
	}
	api, worker := fmt.Sprint("sale-api-", store.LatestSchema()), fmt.Sprint("sale-worker-", store.LatestSchema())
	if want := []string{api, worker, api}; !slices.Equal(names, want) {
		t.Errorf("the chart names the Deployments %q, want %q; see the schema in Chart.yaml", names, want)
	}
}

func TestTheChartFitsTheProgramsToTheirMemory(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"api.resources.limits.memory=1Gi":                        "GOMEMLIMIT=912680550 CONNECTIONS=8192 STREAMS=4096 GOMEMLIMIT=456340275",
		"api.resources.limits.memory=1.5G,worker.resources=null": "GOMEMLIMIT=1275000000 CONNECTIONS=11444 STREAMS=5722",
		"api.resources=null,settings.MAX_STREAMS=9":              "STREAMS=9 STREAMS=9 STREAMS=9 GOMEMLIMIT=456340275 STREAMS=9",
	} {
		var got []string
		variable := regexp.MustCompile(`(GOMEMLIMIT|CONNECTIONS|STREAMS)","value":"(\d+)`)
		for _, m := range variable.FindAllSubmatch(bytes.Join(render(t, "--set", values), nil), -1) {
			got = append(got, fmt.Sprintf("%s=%s", m[1], m[2]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", values, got, want)
		}
	}
}

func TestTheChartsContainersRunASale(t *testing.T) {
	t.Parallel()
	secrets, addrs := t.TempDir(), make(map[string]map[string]string)
	for key, value := range map[string]string{
		"DATABASE_URL": testbed.EmptyPostgres(t).URL, "REDIS_URL": testbed.Redis(t).URL, "ADMIN_KEY": rig.AdminKey, "SERVICE_KEY": rig.ServiceKey,
	} {
		must(t, os.WriteFile(filepath.Join(secrets, key), []byte(value), 0o400))
	}
	for _, encoded := range render(t, "--set-json", "settings.QUEUE_LIMIT=2000000") {
		var m manifest
		must(t, json.Unmarshal(encoded, &m))
		for _, c := range m.Spec.Template.Spec.InitContainers {
			migration, _ := c.start(t, secrets)
			must(t, migration.Wait())
		}
		for _, c := range m.Spec.Template.Spec.Containers {
			_, addrs[c.Name] = c.start(t, secrets)
		}
	}
	sell(t, rig.At(t, "http://"+addrs["api"]["http"]))
}

// start runs the container's command with its variables alone, on ports of loopback, and waits for its probes.
func (c container) start(t *testing.T, secrets string) (cmd *exec.Cmd, addrs map[string]string) {
	addrs = make(map[string]string)
	places := []string{"/secrets", secrets}
	for _, port := range c.Ports {
		addrs[port.Name] = testbed.FreeAddr(t)
		places = append(places, fmt.Sprint(":", port.ContainerPort), addrs[port.Name])
	}
	cmd = exec.CommandContext(t.Context(), rig.Program(t, c.Command[0]), c.Command[1:]...)
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+strings.NewReplacer(places...).Replace(variable.Value))
	}
	var said bytes.Buffer
	cmd.Stderr = &said
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() || strings.Contains(said.String(), "is not a setting") {
			t.Errorf("%s said:\n%s", c.Name, &said)
		}
	})
	for _, probe := range []struct{ Path, Port string }{c.StartupProbe.HTTPGet, c.LivenessProbe.HTTPGet, c.ReadinessProbe.HTTPGet} {
		testbed.Eventually(t, c.Name+" passes "+probe.Path, func() bool {
			return len(c.Ports) == 0 || rig.At(t, "http://"+addrs[probe.Port]).Anybody().Get(probe.Path).Status == http.StatusOK
		})
	}
	return cmd, addrs
}
