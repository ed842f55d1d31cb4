//go:build integration

package mview_test

import (
	"path"
	"testing"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/jetstream"
	"github.com/weir/weir/internal/cluster/jetstream/natstest"
)

func TestSQLThroughJetStream(t *testing.T) {
	servers := natstest.Start(t, 3)
	runSQLFiles(t, false, func(t *testing.T) opener {
		return threeMembers(t, func() cluster.Backend {
			backend, err := jetstream.Connect(t.Context(), jetstream.Config{URLs: servers.URLs(), Name: path.Base(t.Name())})
			check(t, err)
			return backend
		})
	})
}
