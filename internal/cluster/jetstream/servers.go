package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/internal/fault"
)

// settingsSubject asks every server for its settings. The system account answers it, so an
// ordinary account must import it. Nothing else that a client can ask tells the sync interval.
const settingsSubject = "$SYS.REQ.SERVER.PING.VARZ"

// settings is the part of a server's answer that matters here.
type settings struct {
	Name      string `json:"server_name"`
	JetStream struct {
		Config struct {
			SyncAlways bool  `json:"sync_always"`
			MaxStorage int64 `json:"max_storage"`
		} `json:"config"`
		Stats struct {
			Storage int64 `json:"storage"`
		} `json:"stats"`
	} `json:"jetstream"`
}

// checkServer refuses a server that is too old, has no JetStream, or takes only small messages.
func (b *Backend) checkServer() error {
	var major, minor int
	version := b.conn.ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && major*1000+minor < 2012 {
		return fault.New(fault.Unsupported, "a cluster needs NATS 2.12 or later, and the server is %s", version)
	}
	// In a cluster, other servers may have it.
	if enabled, _ := b.conn.ConnectedServerJetStream(); !enabled && b.conn.ConnectedClusterName() == "" {
		return fault.New(fault.BadParameter, "the NATS server does not have JetStream enabled")
	}
	if n := b.conn.MaxPayload(); n < minPayload {
		return fault.New(fault.BadParameter, "the NATS server's max_payload is %d, and a cluster needs %d or more", n, minPayload)
	}
	return nil
}

// listHolders returns the names of the servers that held the cluster's data at the start.
func (b *Backend) listHolders() (holders []string) {
	for _, s := range []store{b.log, b.pointers, b.objects} {
		if group := s.CachedInfo().Cluster; group == nil {
			holders = append(holders, b.conn.ConnectedServerName())
		} else {
			holders = append(holders, group.Leader)
			for _, peer := range group.Replicas {
				holders = append(holders, peer.Name)
			}
		}
	}
	slices.Sort(holders)
	return slices.Compact(holders)
}

// askServers visits the settings of each of b.holders, and returns those that have not answered within wait.
func (b *Backend) askServers(ctx context.Context, wait time.Duration, visit func(settings) error) (silent []string, err error) {
	silent = slices.Clone(b.holders)
	err = b.gather(ctx, wait, settingsSubject, nil, func(m *nats.Msg) (bool, error) {
		var answer struct {
			Data settings `json:"data"`
		}
		if err := json.Unmarshal(m.Data, &answer); err != nil {
			return false, err
		}
		i := slices.Index(silent, answer.Data.Name)
		if i < 0 {
			return false, nil
		}
		silent = slices.Delete(silent, i, i+1)
		return len(silent) == 0, visit(answer.Data)
	})
	return silent, err
}

// checkSync refuses servers that acknowledge a write before it is on disk, as by default they
// do for up to two minutes. A minority may be down, and so go unchecked.
func (b *Backend) checkSync(ctx context.Context, assume bool) error {
	silent, err := b.askServers(ctx, timeout, func(s settings) error {
		if !s.JetStream.Config.SyncAlways {
			return fault.New(fault.BadParameter, "the NATS server %s acknowledges writes before they are on disk, so a power cut could lose them; "+
				"set jetstream { sync_interval: always } in its configuration", s.Name)
		}
		return nil
	})
	b.capacity.isChecked = len(b.holders) > 1 && len(silent) < len(b.holders)
	switch {
	case !passing(err):
		return err
	case assume || len(silent)*2 < len(b.holders):
		return nil
	case errors.Is(err, nats.ErrNoResponders) || b.denied() != nil:
		return fault.New(fault.BadParameter, "cannot tell whether the NATS servers have jetstream { sync_interval: always }, without which a power cut loses acknowledged writes; "+
			"let this user ask them, by importing the service %s from the system account, or state that they have it", settingsSubject)
	}
	return fmt.Errorf("the servers %v did not answer %s, which must be exported with response_type: stream: %w", silent, settingsSubject, err)
}

// denied returns the server's complaint if this user lacks a permission. It comes apart from
// the request, which only times out.
func (b *Backend) denied() error {
	if err := b.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return err
	}
	return nil
}
