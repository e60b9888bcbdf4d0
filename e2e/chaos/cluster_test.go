//go:build chaos

package chaos

import (
	"slices"
	"strings"
	"testing"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

const slots = 16384

// cluster is three primaries with a third of the slots each, and a replica of
// the one that holds the coupon "plain".
type cluster struct {
	t         *testing.T
	primaries []*node
	replica   *node
	env       []string
}

func newCluster(h *host) *cluster {
	t := h.t
	t.Helper()
	ca, c := newAuthority(h), &cluster{t: t}
	var nodes []*node
	for range 4 {
		bus := freePort(t)
		n := ca.dataNode("--cluster-enabled", "yes", "--cluster-port", bus, "--tls-cluster", "yes", "--cluster-node-timeout", "3000",
			"--cluster-replica-validity-factor", "0", "--cluster-replica-no-failover", "yes")
		n.do("cluster", "set-config-epoch", len(nodes)+1)
		if i := len(nodes); i < 3 {
			n.do("cluster", "addslotsrange", firstSlot(i), firstSlot(i+1)-1)
		}
		for _, other := range nodes {
			other.do("cluster", "meet", loopback, n.port, bus)
		}
		nodes = append(nodes, n)
	}
	c.primaries, c.replica = nodes[:3], nodes[3]
	c.replica.awaitCluster("cluster_state:ok")
	followed := c.owner(stock.Shard{Coupon: "plain"}).id()
	c.replica.do("cluster", "replicate", followed)
	c.replica.await("master_link_status", "up")
	for _, n := range c.primaries {
		n.awaitCluster("cluster_state:ok")
		testbed.Eventually(t, "the replica is known", func() bool {
			replicas, _ := n.control.Do(t.Context(), "cluster", "replicas", followed).StringSlice()
			return len(replicas) == 1
		})
	}
	c.env = ca.env(store.Cluster, nodes[0].url(appUser, appPassword)+"?addr="+loopback+":"+nodes[1].port)
	return c
}

func firstSlot(primary int) int { return primary * slots / 3 }

func (c *cluster) slot(shard stock.Shard) int {
	c.t.Helper()
	slot, err := c.replica.control.ClusterKeySlot(c.t.Context(), shard.Head()).Result()
	must(c.t, err)
	return int(slot)
}

// owner returns the primary that a shard starts on.
func (c *cluster) owner(shard stock.Shard) *node {
	c.t.Helper()
	primary, slot := 0, c.slot(shard)
	for slot >= firstSlot(primary+1) {
		primary++
	}
	return c.primaries[primary]
}

func (n *node) id() string {
	n.t.Helper()
	id, err := n.control.ClusterMyID(n.t.Context()).Result()
	must(n.t, err)
	return id
}

func (n *node) awaitCluster(line string) {
	n.t.Helper()
	testbed.Eventually(n.t, line, func() bool { return strings.Contains(n.control.ClusterInfo(n.t.Context()).Val(), line) })
}

func TestClusterPrimaryDies(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, h *host) {
		c := newCluster(h)
		s := h.open(setup{env: c.env})
		spread := make(map[*node]bool)
		for _, shard := range stock.ShardsOf("sharded", 4) {
			if owner := c.owner(shard); owner.control.Exists(t.Context(), shard.Head()).Val() == 1 {
				spread[owner] = true
			}
		}
		if len(spread) != len(c.primaries) {
			t.Errorf("four shards are on %d of the primaries", len(spread))
		}

		c.replica.lag()
		s.flow()
		s.whileQueued(c.owner(stock.Shard{Coupon: "plain"}).Kill)
		c.replica.do("config", "set", "cluster-replica-no-failover", "no")
		c.replica.await("role", "master")
		s.noteRollback()
		s.finishAfterLoss()
	})
}

// An orderly failover loses nothing.
func TestClusterPrimaryHandsOver(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		c := newCluster(h)
		s := h.open(setup{env: c.env, coupons: everyKind[:1]})
		c.replica.do("cluster", "failover")
		c.replica.await("role", "master")
		s.awaitNewServer("plain", 1)
		s.finish()
	})
}

// The keys move one at a time, and the sale meets the slot half moved.
func TestClusterSlotsMove(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		c := newCluster(h)
		s := h.open(setup{env: c.env})
		moved := make(map[int]bool)
		for _, id := range []string{"plain", "points", "sharded"} {
			shard := stock.Shard{Coupon: id}
			if slot := c.slot(shard); !moved[slot] {
				moved[slot] = true
				generation := s.generation(id)
				release := s.keepBatchBack() // no upload reaches a slot that is half moved
				c.move(slot, c.owner(shard), func() {
					release()
					s.awaitRefusal("unavailable")
				})
				s.awaitNewServer(id, generation)
				s.flow()
			}
		}
		s.finish()
	})
}

// move takes a slot to another primary, and calls midway whenever a shard has gone in part.
func (c *cluster) move(slot int, from *node, midway func()) {
	c.t.Helper()
	to := c.primaries[(slices.Index(c.primaries, from)+1)%len(c.primaries)]
	to.do("cluster", "setslot", slot, "importing", from.id())
	from.do("cluster", "setslot", slot, "migrating", to.id())
	for {
		keys, err := from.control.ClusterGetKeysInSlot(c.t.Context(), slot, 100).Result()
		must(c.t, err)
		if len(keys) == 0 {
			break
		}
		for _, key := range keys {
			from.do("migrate", loopback, to.port, "", 0, 5000, "auth", dataPassword, "keys", key)
			if strings.HasSuffix(key, ":head") {
				midway()
			}
		}
	}
	for _, n := range []*node{to, from} {
		n.do("cluster", "setslot", slot, "node", to.id())
	}
}
