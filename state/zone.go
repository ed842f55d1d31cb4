package state

import "bytes"

// PutZone stores the rules of a time zone.
func (b *Batch) PutZone(name string, rules []byte) { b.set(append([]byte{zonePrefix}, name...), rules) }

// DeleteZone removes the rules of a time zone.
func (b *Batch) DeleteZone(name string) { b.delete(append([]byte{zonePrefix}, name...)) }

// Zones returns the stored rules, by name.
func (s *Store) Zones() (map[string][]byte, error) {
	zones := map[string][]byte{}
	return zones, s.scan([]byte{zonePrefix}, nil, func(name, rules []byte) error {
		zones[string(name)] = bytes.Clone(rules)
		return nil
	})
}
