package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/mview"
)

// size is a flag's number of bytes.
type size int64

func (s *size) Type() string { return "size" }
func (s *size) String() string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(*s)))
}

func (s *size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt64/4 {
		return errors.New("it takes a size such as 1GiB or 512MB")
	}
	*s = size(bytes)
	return nil
}

// databaseFlags say how to open a database.
type databaseFlags struct {
	data, clock string
	settings    []string
	memory      size
	nodes       int
}

func (f *databaseFlags) register(cmd *cobra.Command, dataUsage string) {
	flags := cmd.Flags()
	f.memory = 1 << 30
	flags.StringVar(&f.data, "data", "", dataUsage)
	flags.IntVar(&f.nodes, "nodes", 0, "share the work among `N` nodes (default: one for each core)")
	flags.Var(&f.memory, "memory", "use about this `SIZE` of memory for state; the rest goes to the disk")
	flags.StringVar(&f.clock, "clock", "", "stop the clock at `TIME` (UTC if it has no offset), for ADVANCE CLOCK to move")
	flags.StringArrayVar(&f.settings, "set", nil, "give a setting to the whole system, as `NAME=VALUE`; may be repeated")
}

// limitHeap has the collector aim at --memory and some more. Left alone, it lets
// garbage grow as large as the state.
func (f *databaseFlags) limitHeap(more size) (restore func()) {
	if f.data == "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	const program = 64 << 20
	before := debug.SetMemoryLimit(int64(f.memory + more + program))
	return func() { debug.SetMemoryLimit(before) }
}

// options converts all the flags but --data.
func (f *databaseFlags) options(cmd *cobra.Command) ([]mview.Option, error) {
	options := []mview.Option{mview.Memory(int64(f.memory)), connector.All()}
	if cmd.Flags().Changed("nodes") {
		options = append(options, mview.Nodes(f.nodes))
	}
	if cmd.Flags().Changed("clock") {
		now, err := column.Parse(column.TimestampTZ, f.clock, time.UTC)
		if err != nil {
			return nil, fmt.Errorf("--clock takes a time such as 2024-01-31T10:00:00Z, not %q", f.clock)
		}
		options = append(options, mview.ManualClock(time.UnixMicro(now.Int).UTC()))
	}
	for _, setting := range f.settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, fmt.Errorf("--set takes NAME=VALUE, not %q", setting)
		}
		options = append(options, mview.Setting(name, value))
	}
	return options, nil
}
