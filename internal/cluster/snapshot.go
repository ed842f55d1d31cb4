package cluster

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/state"
	"github.com/weir/weir/stream"
)

// maxSnapshotRetryDelay bounds the backoff after snapshots that the store has no space for.
const maxSnapshotRetryDelay = 15 * time.Second

// A share's snapshot is frames. That of common has frames too, of view 0: first a
// [logState] as JSON, and then exported batches.
func snapshotName(share int) string {
	if share == common {
		return "common"
	}
	return "share-" + strconv.Itoa(share)
}

// snapshot saves the member's shares once the log has grown by as much as they all hold, so
// that it costs a fixed part of the work. The leader saves the rest, and trims the log.
func (m *Member) snapshot() {
	var trimmed, requested uint64
	var retryTime time.Time
	retryDelay := announceEvery
	for tick := 0; sleep(m.ctx, announceEvery); tick++ {
		m.expire()
		term, termContext := m.Term()
		if position := m.findRequestedPosition(); position != requested {
			requested, retryTime, retryDelay = position, time.Time{}, announceEvery
		}
		if time.Now().After(retryTime) {
			err := m.saveDue(term != 0, requested)
			if fault.Is(err, fault.DiskFull) {
				retryTime = time.Now().Add(retryDelay + rand.N(retryDelay))
				retryDelay = min(2*retryDelay, maxSnapshotRetryDelay)
			} else {
				retryDelay = announceEvery
			}
		}
		if term != 0 && (tick%4 == 0 || m.space.isFull.Load()) {
			trimmed = m.trim(trimmed)
			m.refillReserve(termContext)
		}
	}
}

// findRequestedPosition returns the highest [About.SnapshotPosition] of any member.
func (m *Member) findRequestedPosition() (position uint64) {
	for _, other := range m.Members() {
		position = max(position, other.SnapshotPosition)
	}
	return position
}

// saveDue saves all of the member's snapshots if the log has grown enough, and otherwise
// those from before the position requested.
func (m *Member) saveDue(leads bool, requested uint64) error {
	logged := m.logged.Load()
	if logged < max(m.SnapshotBytes, m.space.stateBytes.Load()) || m.isStoreFull() {
		return m.saveBefore(leads, requested)
	}
	saved, err := m.saveAll(leads)
	if err != nil {
		return err
	}
	m.space.stateBytes.Store(saved * Shares / int64(max(len(m.state().Held), 1)))
	m.logged.Add(-logged)
	return nil
}

// saveBefore replaces the member's snapshots that are from before position.
func (m *Member) saveBefore(leads bool, position uint64) error {
	if position == 0 || m.Position() < position {
		return nil
	}
	saved, err := m.Backend.Saved(m.ctx)
	if err != nil {
		return err
	}
	numbers := slices.Clone(m.state().Held)
	if leads {
		numbers = append(numbers, common)
	}
	// One that does not fit must not always come first, since the others may shrink.
	rand.Shuffle(len(numbers), func(i, j int) { numbers[i], numbers[j] = numbers[j], numbers[i] })
	for _, number := range numbers {
		if saved[snapshotName(number)] >= position {
			continue
		}
		if _, err := m.save(number); err != nil {
			return err
		}
	}
	return nil
}

// expire tells the shares what their views no longer show.
func (m *Member) expire() {
	m.visible.RLock()
	defer m.visible.RUnlock()
	for id := range m.views {
		before := m.host.Expired(id)
		for _, s := range m.held {
			if s != nil && s.views[id] != nil {
				s.views[id].Expire(before)
			}
		}
	}
}

func (m *Member) saveAll(leads bool) (bytes int64, err error) {
	if leads {
		// Barriers can be trimmed only behind a record.
		if err := m.host.Mark(); err != nil {
			return 0, err
		}
		if bytes, err = m.save(common); err != nil {
			return 0, err
		}
	}
	for _, number := range m.state().Held {
		n, err := m.save(number)
		if bytes += n; err != nil {
			return 0, err
		}
	}
	return bytes, nil
}

// writer emits the frames of something that was opened at one position, and then closes it.
type writer func(emit func(frame) error) error

func (m *Member) save(share int) (bytes int64, err error) {
	m.visible.RLock()
	position := m.Position()
	write, err := m.openSnapshot(share)
	if m.visible.RUnlock(); err != nil {
		return 0, err
	}
	reader, pipe := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		var encoded []byte
		pipe.CloseWithError(write(func(f frame) error {
			encoded = f.append(encoded[:0])
			bytes += int64(len(encoded))
			_, err := pipe.Write(encoded)
			return err
		}))
	}()
	err = m.Backend.Save(m.ctx, snapshotName(share), position, reader)
	reader.Close()
	<-done
	return bytes, err
}

func (m *Member) openSnapshot(share int) (writer, error) {
	if share == common {
		return m.openCommon()
	}
	return m.openShare(share)
}

func (m *Member) openCommon() (writer, error) {
	header, err := json.Marshal(m.state().logState)
	if err != nil {
		return nil, err
	}
	snapshot := m.store.Snapshot()
	return func(emit func(frame) error) error {
		defer snapshot.Close()
		if err := emit(frame{block: header}); err != nil {
			return err
		}
		return snapshot.ExportShared(func(exported []byte) error { return emit(frame{block: exported}) })
	}, nil
}

func (m *Member) openShare(number int) (_ writer, err error) {
	if m.held[number] == nil {
		return nil, errNotHeld(number)
	}
	type layer struct {
		view  state.ViewID
		epoch int64 // to advance to afterwards
		rows  column.Stream
	}
	var layers []layer
	var opened releases
	for id, v := range m.held[number].views {
		for which, epoch := range [...]int64{stream.Published: m.state().Epochs[id], stream.Unpublished: 0} {
			if which == 0 {
				continue
			}
			rows, release, err := v.Answer(stream.Ask{Layers: stream.Layers(which)})
			if err != nil {
				return nil, cmp.Or(err, opened.release())
			}
			layers, opened = append(layers, layer{id, epoch, rows}), append(opened, release)
		}
	}
	return func(emit func(frame) error) (err error) {
		var packer pack.Packer
		var block []byte
		for _, l := range layers {
			if err == nil {
				err = column.Each(l.rows, func(b *column.Batch) error {
					block = packer.Append(block[:0], b)
					return emit(frame{view: l.view, block: block})
				})
			}
			if err == nil && l.epoch > 0 {
				err = emit(frame{view: l.view, epoch: l.epoch})
			}
		}
		return cmp.Or(err, opened.release())
	}, nil
}

// trim deletes the log that every snapshot covers, and that no member has yet to apply.
func (m *Member) trim(trimmed uint64) uint64 {
	saved, err := m.Backend.Saved(m.ctx)
	before := saved[snapshotName(common)]
	for number := range Shares {
		before = min(before, saved[snapshotName(number)])
	}
	for _, other := range m.Members() {
		if !other.Stuck {
			before = min(before, other.Position)
		}
	}
	if err != nil || before <= trimmed || m.Backend.Trim(m.ctx, before) != nil {
		return trimmed
	}
	return before
}

// restore starts again from the latest snapshot, since the log no longer has what came
// after the member's position. Its shares are then taken up afresh.
func (m *Member) restore() error {
	position, data, err := m.Backend.Load(m.ctx, snapshotName(common))
	if err != nil {
		return err
	}
	defer data.Close()
	m.applying.Lock()
	defer m.applying.Unlock()
	if position <= m.Position() {
		return fault.New(fault.Corrupt, "part of the cluster's log is missing, and no snapshot covers it")
	}
	// With no position, a crash from here on leads back here.
	m.update(func() { m.applied.Position, m.restores = 0, m.restores+1 })
	if err := m.letGo(m.state().Held); err != nil {
		return err
	}
	m.visible.Lock()
	defer m.visible.Unlock()
	next := m.state()
	next.logState = logState{}
	for f, err := range frames(bufio.NewReader(data)) {
		if err == nil && next.Format == 0 {
			if err = json.Unmarshal(f.block, &next.logState); next.Format > format {
				err = newer(next.Format)
			}
		} else if err == nil {
			batch := m.store.NewBatch(len(f.block))
			batch.Import(f.block)
			err = batch.Write()
		}
		if err != nil {
			return err
		}
	}
	batch := m.store.NewBatch(0)
	next.save(batch)
	if err := cmp.Or(m.redefine(&next), m.host.Reload(0)); err != nil {
		return err
	}
	if err := batch.Write(); err != nil {
		return err
	}
	m.update(func() { m.applied, m.trouble = next, nil })
	return nil
}

type releases []func() error

func (all releases) release() (err error) {
	for _, release := range all {
		err = cmp.Or(err, release())
	}
	return err
}
