package mview

import (
	"cmp"
	"context"
	"errors"

	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/stored"
	"github.com/weir/weir/internal/view"
	"github.com/weir/weir/internal/zonebook"
	"github.com/weir/weir/state"
)

// Backup copies the database, as of one commit, to a directory that holds none. It has
// every write that returned before the call, and writes go on meanwhile. The copy appears
// only once it has passed [Check]. To restore it, open it, or put it in the original's place.
// Its sinks are paused until ALTER SINK ... RESUME. They and its subscribers start again from a snapshot.
func (db *DB) Backup(ctx context.Context, dest string) error {
	if db.member != nil {
		return errMemberBackup()
	}
	return db.use(func() error { return db.store.Backup(dest, func(dir string) error { return finishCopy(ctx, dir) }) })
}

// Backup is [DB.Backup] for a database that is not open. It changes nothing in dir, and
// runs no schedule or connector.
func Backup(ctx context.Context, dir, dest string) error {
	return state.Backup(ctx, dir, dest, func(dir string) error { return finishCopy(ctx, dir) })
}

// finishCopy ends the views' histories. The original's go another way from here, so its
// cursors, and what its sinks have sent, must mean nothing to the copy. It also pauses
// the sinks, which would otherwise overwrite the original's output with stale rows.
func finishCopy(ctx context.Context, dir string) error {
	store, err := state.Open(dir, state.LittleMemory)
	if err != nil {
		return err
	}
	entries, err := readCatalog(store)
	if member, _ := store.Member(); member != nil { // Check finds any damage
		err = errMemberBackup()
	}
	for _, entry := range entries {
		if err == nil && entry.View != nil {
			err = view.EndHistory(store, entry.View.ID)
		}
		if err == nil && entry.Sink != nil {
			err = pauseStoredSink(store, entry)
		}
	}
	if err = cmp.Or(err, store.Close()); err != nil {
		return err
	}
	// Duplicate keys are no reason to go without a backup.
	return checkDirectory(ctx, dir, checkCatalog)
}

func pauseStoredSink(store *state.Store, entry catalog.Entry) error {
	entry.Sink.Paused = true
	encoded, err := entry.Encode()
	if err != nil {
		return err
	}
	batch := store.NewBatch(len(encoded))
	batch.Define(entry.Sink.Name, encoded)
	return batch.Commit()
}

// Check reads all of a database that is not open, and changes nothing. Its error names
// the files that fail their checksums, or if none does, each relation whose state is not
// as it would have been written, or if none is, each table that has a primary key twice.
func Check(ctx context.Context, dir string) error {
	return checkDirectory(ctx, dir, checkCatalog, checkPrimaryKeys)
}

// checkDirectory verifies the checksums of a store, and then runs checks until one finds damage.
func checkDirectory(ctx context.Context, dir string, checks ...catalogCheck) error {
	store, err := state.OpenToRead(dir)
	if err != nil {
		return err
	}
	damage := store.Verify(ctx)
	if damage == nil {
		damage = runCatalogChecks(ctx, store, checks)
	}
	if err := store.Close(); damage == nil {
		return err
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(damage...)
}

// catalogCheck returns the damage that it finds in the relations of a store.
type catalogCheck func(context.Context, *state.Store, []catalog.Entry, *zonebook.Book) []error

func runCatalogChecks(ctx context.Context, store *state.Store, checks []catalogCheck) (damage []error) {
	entries, err := readCatalog(store)
	if err != nil {
		return []error{err}
	}
	zones, err := zonebook.Open(store, nil)
	if err != nil {
		return []error{err}
	}
	for i := 0; i < len(checks) && damage == nil; i++ {
		damage = checks[i](ctx, store, entries, zones)
	}
	return damage
}

func checkCatalog(ctx context.Context, store *state.Store, entries []catalog.Entry, zones *zonebook.Book) (damage []error) {
	exists := map[state.ViewID]bool{}
	for _, entry := range entries {
		if entry.Source != nil {
			exists[state.ViewID(entry.Source.ID)] = true
		} else if entry.View != nil {
			exists[entry.View.ID] = true
		}
	}
	note := func(name string, err error) {
		if err != nil {
			damage = append(damage, fault.New(fault.Corrupt, "%q is damaged: %v", name, err))
		}
	}
	reads := func(name string, inputs ...state.ViewID) {
		for _, id := range inputs {
			if !exists[id] {
				note(name, errors.New("it reads a relation that is not in the catalog"))
			}
		}
	}
	for _, entry := range entries {
		if entry.Source != nil {
			s := &source{entry.Source, newInlet()}
			note(s.Name, s.loadIntake(store))
			note(s.Name, s.intake.Load().Rejected.Check(store, s.id()))
		}
		if v := entry.View; v != nil {
			if note(v.Name, view.Check(ctx, store, v.Under(zones.Keep))); !v.Stopped() {
				reads(v.Name, append(v.LookUps, v.Input)...)
			}
		}
		if s := entry.Sink; s != nil {
			mark, err := store.Mark(s.ID)
			if mark != nil {
				err = stored.Decode(mark, new(link.Sent))
			}
			note(s.Name, err)
			reads(s.Name, s.View)
		}
	}
	return damage
}

func errMemberBackup() error {
	return fault.New(fault.Unsupported, "a member has only part of its cluster's data").WithHint("back up the cluster's streams in NATS")
}
