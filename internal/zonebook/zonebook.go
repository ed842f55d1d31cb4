// Package zonebook is the time zones of one database. It stores a zone's rules when a
// view first reads them, and from then on those are the database's, whatever the system
// has. [Book.Revise] takes up the system's changes for the future.
package zonebook

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/state"
	"github.com/weir/weir/window"
)

// Book is safe for concurrent use, apart from [Book.Revise].
type Book struct {
	store  *state.Store
	system window.Zones
	// kept has the stored zones, each a *time.Location under its name in lower case.
	kept sync.Map
	// own has those whose rules are not the system's.
	own map[string]*own
	// shared is set if other processes add zones to the store.
	shared bool
}

type own struct {
	rules window.Rules
	// system is nil if it has no such zone. known says that an earlier opening saw the same.
	system window.Rules
	known  bool
}

const digestBytes = 8

// digest stands for the system's rules.
func digest(system window.Rules) []byte {
	return binary.BigEndian.AppendUint64(nil, xxhash.Sum64(system.Encode()))
}

// Open reads the stored zones, and compares them with the system's.
func Open(store *state.Store, system window.Zones) (*Book, error) {
	stored, err := store.Zones()
	if err != nil {
		return nil, err
	}
	b := &Book{store: store, system: system, own: map[string]*own{}}
	for name, value := range stored {
		seen, encoded := value[:min(len(value), digestBytes)], value[min(len(value), digestBytes):]
		z := new(own)
		zone, err := system.Load(name)
		if err == nil {
			z.system = window.RulesOf(zone)
		}
		if z.known = bytes.Equal(seen, digest(z.system)); !bytes.Equal(encoded, z.system.Encode()) {
			if z.rules, err = window.DecodeRules(encoded); err == nil {
				zone, err = z.rules.Zone(name)
			}
			if b.own[name] = z; err != nil {
				return nil, fault.New(fault.Corrupt, "the stored time zone %s is damaged: %v", name, err)
			}
		}
		b.kept.Store(strings.ToLower(name), zone)
	}
	return b, nil
}

// Load returns a zone as the database has it.
func (b *Book) Load(name string) (*time.Location, error) {
	if zone, ok := b.kept.Load(strings.ToLower(name)); ok {
		return zone.(*time.Location), nil
	}
	return b.system.Load(name)
}

// Zones returns what stands for [Book.Load]: nearly always nil, which costs a query nothing.
func (b *Book) Zones() window.Zones {
	if len(b.own) == 0 && !b.shared {
		return b.system
	}
	return b.Load
}

// Keep is [Book.Load] for a view or a connector. The zone is stored before anything that is computed from it.
func (b *Book) Keep(name string) (*time.Location, error) {
	zone, err := b.Load(name)
	key := strings.ToLower(zone.String())
	if _, kept := b.kept.Load(key); kept || err != nil || zone == time.UTC || strings.IndexAny(key, "+-") == 0 {
		return zone, err
	}
	if err := b.store.Room(0); err != nil {
		return nil, err
	}
	rules, batch := window.RulesOf(zone), b.store.NewBatch(0)
	batch.PutZone(zone.String(), append(digest(rules), rules.Encode()...))
	if err := batch.Write(); err != nil {
		return nil, err
	}
	b.kept.Store(key, zone)
	return zone, nil
}

// Share says that the store is a cluster's, to which other processes add zones.
func (b *Book) Share() { b.shared = true }

// Refresh takes up the zones that others have added.
func (b *Book) Refresh() error {
	fresh, err := Open(b.store, b.system)
	if err == nil {
		fresh.kept.Range(func(name, zone any) bool { b.kept.Store(name, zone); return true })
	}
	return err
}

// Record returns what adds the stored zones to a commit, so that others have them too.
func (b *Book) Record() (func(*state.Batch), error) {
	if !b.shared {
		return func(*state.Batch) {}, nil
	}
	zones, err := b.store.Zones()
	return func(batch *state.Batch) {
		for name, rules := range zones {
			batch.PutZone(name, rules)
		}
	}, err
}

// User is something stored that depends on a zone.
type User struct {
	Name string
	// Until is the latest instant that it was computed from.
	Until time.Time
	// Moved, if it has windows, reports whether other rules would move one even so, and the end of the last.
	Moved func(window.Zones) (end time.Time, moved bool, err error)
}

// Revise takes up the system's rules for each zone that differs, from the first instant
// after now that leaves its users alone. It reports whether any has changed; what was
// opened with the book must then be opened again, with a new one.
func (b *Book) Revise(now time.Time, usersOf func(zone string) ([]User, error)) (changed bool, notices []string, err error) {
	if len(b.own) == 0 || b.store.Room(0) != nil {
		return false, nil, nil //nolint:nilerr // on a full disk the old rules stay, until an opening that has room
	}
	batch := b.store.NewBatch(0)
	for _, name := range slices.Sorted(maps.Keys(b.own)) {
		z := b.own[name]
		settled := z.system == nil || z.rules.AgreeFrom(now, z.system)
		if settled && z.known {
			continue
		}
		rules, notice := z.rules, "has changed in the system's zone database only for the past: this database keeps the rules that it had"
		users, err := usersOf(name)
		switch {
		case err == nil && len(users) == 0:
			batch.DeleteZone(name)
			changed = true
			continue
		case z.system == nil:
			notice = "is no longer in the system's zone database: this database keeps the rules that it had"
		case !settled:
			var taken window.Rules
			if err == nil {
				taken, notice, err = b.splice(name, now, users)
			}
			if err == nil {
				rules = taken
			} else {
				notice = fmt.Sprintf("has changed in the system's zone database, but this database keeps the rules that it had: %v", err)
			}
		}
		if same := slices.Equal(rules, z.rules); !same || !z.known {
			batch.PutZone(name, append(digest(z.system), rules.Encode()...))
			changed, notices = changed || !same, append(notices, "time zone "+name+" "+notice)
		}
	}
	return changed, notices, batch.Commit()
}

// splice returns a zone's old rules up to the first instant that leaves its users alone, and then the system's.
func (b *Book) splice(name string, now time.Time, users []User) (_ window.Rules, notice string, _ error) {
	z, last := b.own[name], User{Until: now}
	for _, user := range users {
		if user.Until.After(last.Until) {
			last = user
		}
	}
	for margin := time.Second; ; margin = min(2*margin, 365*24*time.Hour) {
		rules, cut, ok := z.rules.Splice(last.Until, z.system)
		if !ok {
			return nil, "", fmt.Errorf("%q holds times up to %s", last.Name, last.Until.UTC().Format(time.DateOnly))
		}
		zone, err := rules.Zone(name)
		if err != nil {
			return nil, "", err
		}
		settled := true
		for _, user := range users {
			if user.Moved == nil {
				continue
			}
			end, moved, err := user.Moved(func(other string) (*time.Location, error) {
				if other == name {
					return zone, nil
				}
				return b.Load(other)
			})
			if err != nil {
				return nil, "", fault.Within(err, "%q", user.Name)
			}
			if end = slices.MaxFunc([]time.Time{end, cut.Add(margin)}, time.Time.Compare); moved && end.After(last.Until) {
				last, settled = User{Name: user.Name, Until: end}, false
			}
		}
		if settled {
			if notice = "has changed in the system's zone database: its new rules apply from " + cut.Format(time.DateTime) + " UTC"; last.Name != "" {
				notice += fmt.Sprintf(", after what %q holds", last.Name)
			}
			return rules, notice, nil
		}
	}
}
