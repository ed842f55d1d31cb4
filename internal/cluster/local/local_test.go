package local_test

import (
	"errors"
	"testing"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/backendtest"
	"github.com/weir/weir/internal/cluster/local"
)

func TestContract(t *testing.T) {
	c := local.New(local.MaxBytes(4096))
	a, b := c.Join(), c.Join()
	defer a.Close()
	defer b.Close()
	backendtest.Run(t, a, b, c.Join())
}

func TestFaults(t *testing.T) {
	m := local.New().Join()
	defer m.Close()
	m.LoseNextAck()
	err := m.Append(t.Context(), 0, nil)
	backendtest.Equal(t, err != nil && !errors.Is(err, cluster.ErrMoved), true)
	err = m.Follow(t.Context(), 0, func(cluster.Entry) error { m.Cut(); return nil })
	backendtest.Equal(t, err != nil && m.Append(t.Context(), 1, nil) != nil, true)
	m.Heal()
	backendtest.Equal(t, backendtest.Head(t, m), 1)
}
