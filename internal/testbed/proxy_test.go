package testbed_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"

	"doorbuster/internal/testbed"
)

// rawClient never resends, so that each fault shows.
type rawClient struct{ net.Conn }

func dial(t *testing.T, addr string) rawClient {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return rawClient{conn}
}

// ask returns the reply's first line, or "" if the connection broke.
func (c rawClient) ask(command string) string {
	fmt.Fprintf(c, "%s\r\n", command)
	reply, _ := bufio.NewReader(c).ReadString('\n')
	return strings.TrimSpace(reply)
}

func (c rawClient) expect(t *testing.T, command, want string) {
	t.Helper()
	if got := c.ask(command); got != want {
		t.Fatalf("%s answered %q, want %q", command, got, want)
	}
}

func TestLostReplyComesAfterTheWriteAndOnlyOnce(t *testing.T) {
	t.Parallel()
	proxy := testbed.Proxy(t, testbed.Redis(t).Addr)
	proxy.LoseReply("INCR")
	client := dial(t, proxy.Addr)
	client.expect(t, "PING", "+PONG")
	client.expect(t, "INCR n", "")
	dial(t, proxy.Addr).expect(t, "INCR n", ":2")
	if proxy.Faults() != 1 {
		t.Errorf("%d faults fired, want 1", proxy.Faults())
	}
}

func TestFaultMatchesAcrossReadsButNotInEarlierRequests(t *testing.T) {
	t.Parallel()
	proxy := testbed.Proxy(t, testbed.Redis(t).Addr)
	client := dial(t, proxy.Addr)
	client.expect(t, "INCR n", ":1")
	proxy.LoseReply("INCR")
	fmt.Fprint(client, "PING\r\nIN")
	if reply, _ := bufio.NewReader(client).ReadString('\n'); reply != "+PONG\r\n" {
		t.Fatalf("PING answered %q", reply)
	}
	client.expect(t, "CR n", "")
}

func TestStalledRequestArrivesAfterItsClientHasGone(t *testing.T) {
	t.Parallel()
	proxy := testbed.Proxy(t, testbed.Redis(t).Addr)
	deliver := proxy.Stall("INCR")
	first := dial(t, proxy.Addr)
	fmt.Fprint(first, "INCR n\r\n")
	testbed.Eventually(t, "the request to stall", func() bool { return proxy.Faults() == 1 })
	first.Close()

	second := dial(t, proxy.Addr)
	second.expect(t, "INCR n", ":1")
	deliver()
	second.expect(t, "INCR n", ":3")
}

func TestCutDropsOldAndNewConnectionsUntilMended(t *testing.T) {
	t.Parallel()
	proxy := testbed.Proxy(t, testbed.Redis(t).Addr)
	old := dial(t, proxy.Addr)
	old.expect(t, "PING", "+PONG")
	proxy.Cut()
	old.expect(t, "PING", "")
	dial(t, proxy.Addr).expect(t, "PING", "")
	proxy.Mend()
	dial(t, proxy.Addr).expect(t, "PING", "+PONG")
}
