package agg

import "github.com/weir/weir/column"

// intervalKeyBytes is a group's memory in an [intervalKey], with room to grow.
const intervalKeyBytes = 24

// NewTableByValue returns an empty table whose keys compare as SQL's = does, so '1 day' and
// '24 hours' are one group. The group's key is the representation that min would choose among
// those added, so it does not depend on their order.
func NewTableByValue(l *Layout) *Table {
	t := NewTable(l)
	t.codec.byValue = true
	for position, keyType := range l.keys {
		if keyType.Kind == column.KindInterval {
			t.intervals = append(t.intervals, intervalKey{position: position})
		}
	}
	return t
}

// intervalKey holds each group's least representation of one key column.
type intervalKey struct {
	position int
	least    []column.Wide
}

// update takes in rows and their groups. New groups are numbered in order of arrival.
func (k *intervalKey) update(groups []uint32, rows *column.Batch) {
	for i, value := range rows.Columns[k.position].Wides[:len(groups)] {
		switch group := int(groups[i]); {
		case group == len(k.least):
			k.least = append(k.least, value)
		case value.Less(k.least[group]):
			k.least[group] = value
		}
	}
}
