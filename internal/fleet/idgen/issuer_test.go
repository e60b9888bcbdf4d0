package idgen

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"doorbuster/internal/kit/problem"
)

func TestBadRequestIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	issuer := newRig(t).start().issuer
	for _, c := range []struct {
		namespace string
		count     int
		want      string
	}{
		{"", 1, "namespace"},
		{Claims, 1, "namespace"},
		{"orders\n", 1, "namespace"},
		{strings.Repeat("n", 65), 1, "namespace"},
		{"orders", 0, "count"},
		{"orders", MaxCount + 1, "count"},
	} {
		_, shuffledErr := issuer.Shuffled(t.Context(), c.namespace, c.count)
		_, orderedErr := issuer.Ordered(t.Context(), c.namespace, c.count, 0)
		for _, err := range []error{shuffledErr, orderedErr} {
			if problem.ReasonOf(err) != problem.Invalid || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%d in %q: got %v, want a refusal of the %s", c.count, c.namespace, err, c.want)
			}
		}
	}
	if _, err := issuer.Ordered(t.Context(), "orders", 1, -1); problem.ReasonOf(err) != problem.Invalid {
		t.Errorf("a negative after: got %v", err)
	}
	issuer.Close()
	if _, err := issuer.Shuffled(t.Context(), "orders", 1); problem.ReasonOf(err) != problem.Unavailable {
		t.Errorf("after Close: got %v", err)
	}
}

func TestNamespacesAreIndependentAndBoundedInMemory(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	issuer := r.start().issuer
	ask := func(name string) (shuffled, ordered int64) {
		shuffledIDs, shuffledErr := issuer.Shuffled(t.Context(), name, 1)
		orderedIDs, orderedErr := issuer.Ordered(t.Context(), name, 1, 0)
		r.must(errors.Join(shuffledErr, orderedErr))
		return shuffledIDs[0], orderedIDs[0]
	}
	for n := range maxNamespaces + 1 {
		if shuffled, ordered := ask(strconv.Itoa(n)); shuffled/blockSize >= firstPrefix+fullReserve || ordered != orderedFloor {
			t.Fatalf("namespace %d starts at %d and %d", n, shuffled, ordered)
		}
	}
	if len(issuer.namespaces) != maxNamespaces || issuer.namespaces["0"] != nil {
		t.Errorf("%d namespaces are in memory, or the idlest still is", len(issuer.namespaces))
	}
	if shuffled, ordered := ask("0"); shuffled/blockSize < firstPrefix+fullReserve || ordered < orderedFloor+windowSize {
		t.Errorf("a forgotten namespace went back into its old ranges: %d and %d", shuffled, ordered)
	}
}

func TestNamespaceInUseIsNotForgotten(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	issuer := r.start().issuer
	for name := range maxNamespaces {
		n, err := issuer.enter(strconv.Itoa(name))
		r.must(err)
		defer issuer.leave(n)
		n.turn <- struct{}{}
	}
	if _, err := issuer.Shuffled(t.Context(), "one-more", 1); problem.ReasonOf(err) != problem.Overloaded {
		t.Errorf("with every namespace in use: got %v", err)
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := issuer.Ordered(gone, "0", 1, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("a caller who gave up waiting: got %v", err)
	}
}
