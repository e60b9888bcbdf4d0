//go:build examples

// Package examples_test runs what is in examples/ against the real programs that it is written for.
package examples_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"doorbuster/e2e/release"
	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const password = "password-of-the-demo-shop"

func TestMain(m *testing.M) { testbed.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// buildVendure checks the example's types and compiles it. It works on a copy, so that Go's tools never meet node_modules.
func buildVendure(t *testing.T) (dir string) {
	root, err := release.ModuleRoot(t.Context())
	must(t, err)
	dir = filepath.Join(root, ".cache", "vendure")
	example := filepath.Join(root, "examples", "vendure")
	for _, name := range []string{"src", "demo"} {
		must(t, os.RemoveAll(filepath.Join(dir, name)))
		must(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(example, name))))
	}
	must(t, release.RunIn(t.Context(), example, "cp", "package.json", "tsconfig.json", dir))
	must(t, release.RunIn(t.Context(), dir, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"))
	must(t, release.RunIn(t.Context(), dir, "npm", "run", "build"))
	return dir
}

// startVendure starts the demo shop with a database of its own, and returns its URL.
func startVendure(t *testing.T, dir, doorbuster string) string {
	addr := testbed.FreeAddr(t)
	_, port, err := net.SplitHostPort(addr)
	must(t, err)
	shop := exec.CommandContext(t.Context(), "node", "dist/demo/shop.js")
	shop.Dir, shop.Stderr = dir, os.Stderr
	shop.Env = append(os.Environ(), "VENDURE_DISABLE_TELEMETRY=true", "PORT="+port, "ADMIN_PASSWORD="+password,
		"DATABASE_URL="+testbed.EmptyPostgres(t).URL,
		"DOORBUSTER_URL="+doorbuster, "DOORBUSTER_SERVICE_KEY="+rig.ServiceKey, "DOORBUSTER_JWT_SECRET="+rig.JWTSecret)
	output, err := shop.StdoutPipe()
	must(t, err)
	must(t, shop.Start())
	t.Cleanup(func() { _ = shop.Wait() }) // the test's context has killed it
	for lines := bufio.NewScanner(output); lines.Scan(); {
		t.Log(lines.Text())
		if lines.Text() == "The shop is open." {
			go io.Copy(os.Stdout, output) //nolint:errcheck // it ends with the shop
			return "http://" + addr
		}
	}
	t.Fatal("Vendure ended at its start")
	return ""
}

// session is one browser at one of Vendure's APIs.
type session struct {
	t          *testing.T
	url, token string
}

// ask sends a GraphQL request, and returns the answer's JSON.
func (s *session) ask(format string, args ...any) string {
	s.t.Helper()
	body, err := json.Marshal(map[string]string{"query": fmt.Sprintf(format, args...)})
	must(s.t, err)
	_, answer := s.send(http.MethodPost, s.url, body)
	return answer
}

func (s *session) send(method, url string, body []byte) (status int, text string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, url, bytes.NewReader(body))
	must(s.t, err)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	if token := response.Header.Get("Vendure-Auth-Token"); token != "" {
		s.token = token
	}
	answer, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(answer)
}

func (s *session) want(answer, part string) {
	s.t.Helper()
	if !strings.Contains(answer, part) {
		s.t.Fatalf("want %s in %s", part, answer)
	}
}

func (s *session) signUp(email string) {
	s.t.Helper()
	s.want(s.ask(`mutation { registerCustomerAccount(input: {emailAddress: %q, password: %q}) { __typename } }`, email, password), "Success")
	s.signIn(email)
}

func (s *session) signIn(name string) {
	s.t.Helper()
	s.want(s.ask(`mutation { login(username: %q, password: %q) { __typename } }`, name, password), "CurrentUser")
}

// fillCart makes an order that lacks only payment, and returns its id. Vendure ignores the guest's address for a customer who is signed in.
func (s *session) fillCart() (id string) {
	s.t.Helper()
	s.want(s.ask(`mutation { addItemToOrder(productVariantId: 1, quantity: 1) { __typename } }`), `"Order"`)
	answer := s.ask(`mutation {
		setCustomerForOrder(input: {emailAddress: "%.12s@shop.example", firstName: "A", lastName: "Guest"}) { __typename }
		cart: setOrderShippingMethod(shippingMethodId: [1]) { ... on Order { id totalWithTax } } }`, s.token)
	s.want(answer, fullPrice)
	var decoded struct {
		Data struct{ Cart struct{ ID string } }
	}
	must(s.t, json.Unmarshal([]byte(answer), &decoded))
	return decoded.Data.Cart.ID
}

func (s *session) apply(code string) string {
	return s.ask(`mutation { applyDoorbusterCode(code: %q) { totalWithTax } }`, code)
}

func (s *session) remove() string {
	return s.ask(`mutation { removeDoorbusterCode { totalWithTax } }`)
}

func (s *session) goTo(state string) string {
	return s.ask(`mutation { transitionOrderToState(state: %q) { ... on Order { state } ... on OrderStateTransitionError { transitionError } } }`, state)
}

func (s *session) pay() string {
	return s.ask(`mutation { addPaymentToOrder(input: {method: "card", metadata: {}}) {
		... on Order { state totalWithTax } ... on ErrorResult { message } ... on PaymentDeclinedError { paymentErrorMessage } } }`)
}

func (s *session) checkOut(price string) {
	s.t.Helper()
	s.want(s.goTo("ArrangingPayment"), `"state":"ArrangingPayment"`)
	s.want(s.pay(), `"state":"PaymentSettled",`+price)
}
