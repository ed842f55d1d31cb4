package message_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/view"
)

var columns = column.Schema{{Name: "n", Type: column.Int64}, {Name: `a"b`, Type: column.String}}

func changes(ops ...string) link.Changes {
	n := len(ops)
	return link.Changes{Ops: ops, Sequence: slices.Repeat([]int64{5}, n), Rows: &column.Batch{Rows: n, Columns: []*column.Vector{
		{Type: column.Int64, Ints: slices.Repeat([]int64{7}, n)}, {Type: column.String, Strings: slices.Repeat([]string{"x\n"}, n)},
	}}}
}

func TestKeysAndValues(t *testing.T) {
	for key, e := range map[string]link.Endpoint{
		`{"a\"b":"x\u000a"}`: {Columns: columns, Keyed: true, Key: []int{1}},
		`{}`:                 {Columns: columns, Keyed: true},
		``:                   {Columns: columns},
	} {
		var got []string
		for _, m := range slices.Collect(message.NewEncoder(e).Messages(changes(view.Snapshot, view.Ready))) {
			got = append(got, fmt.Sprintf("%s %t %s", m.Key, m.Key == nil, m.Value))
		}
		want := []string{fmt.Sprint(key, " ", key == "", ` {"op":"snapshot","seq":5,"row":{"n":7,"a\"b":"x\u000a"}}`), ` true {"op":"ready","seq":5,"row":null}`}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMessagesShareTheirMemory(t *testing.T) {
	e, many := message.NewEncoder(link.Endpoint{Columns: columns, Keyed: true, Key: []int{0}}), changes(slices.Repeat([]string{view.Update}, 2000)...)
	if n := testing.AllocsPerRun(3, func() { e.Messages(many)(func(message.Message) bool { return true }) }); n > 30 {
		t.Errorf("2000 messages took %v allocations", n)
	}
}
