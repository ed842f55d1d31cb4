package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/format"
)

const (
	// SampleRows is how many rows [Infer] should look at, unless a user says otherwise.
	SampleRows = 30_000
	// maxColumns is PostgreSQL's limit for a table.
	maxColumns = 1600
)

// Inferred is a file, or all that match a pattern, with the columns that were found in it.
type Inferred struct {
	Columns column.Schema
	// Notices tell the user what was assumed or left as text. TypeNotices has only the latter.
	Notices, TypeNotices []string

	dir   files.Dir
	path  string
	paths []string
	opts  Options
	// sample is how many rows to look at.
	sample int64
	// commaLocale says that the file may come from a locale in which 1.234 is an integer.
	commaLocale bool
	delimiter   byte
}

var inferrers = map[string]func(*Inferred, context.Context) error{
	format.CSV:     (*Inferred).fromCSV,
	format.TSV:     (*Inferred).fromCSV,
	format.JSON:    (*Inferred).fromJSON,
	format.Parquet: func(in *Inferred, ctx context.Context) error { return in.fromTyped(ctx, (*File).parquetSchema) },
	format.Arrow:   func(in *Inferred, ctx context.Context) error { return in.fromTyped(ctx, (*File).arrowSchema) },
	format.Avro:    func(in *Inferred, ctx context.Context) error { return in.fromTyped(ctx, (*File).readAvroColumns) },
}

// Infer finds the columns of the files at a path, from their first rows if they have no types.
func Infer(ctx context.Context, dir files.Dir, path string, sample int64, opts Options) (*Inferred, error) {
	paths, err := Paths(dir, path)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if info, err := dir.Stat(path); err != nil {
			return nil, files.Explain("read", path, err)
		} else if !info.Mode().IsRegular() {
			return nil, fault.New(fault.WrongObject, "%q is not a regular file", path).WithHint("read a directory as 'dir/*.csv', and a pipe with COPY")
		}
	}
	in := &Inferred{dir: dir, path: path, paths: paths, opts: opts, sample: sample}
	infer, err := format.Choose(inferrers, paths[0], &in.opts)
	if err == nil {
		err = infer(in, ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case len(in.Columns) == 0:
		return nil, fault.New(fault.BadFile, "%s is empty, so it has no columns", path)
	}
	return in, nil
}

// Open reads the wanted columns. A value that its column would not hold exactly is an error.
func (in *Inferred) Open(wanted []int) (*File, error) {
	return Open(in.dir, in.path, in.Columns, wanted, in.opts)
}

// peek calls look with one of the files, which has not been read from.
func (in *Inferred) peek(path string, look func(*File) error) error {
	f, err := openPath(in.dir, path)
	if err != nil {
		return err
	}
	defer f.Close()
	f.chunkBytes = chunkBytes
	return look(f)
}

func (in *Inferred) tooWide() error {
	return fault.New(fault.LimitExceeded, "%s has more than %d columns", in.path, maxColumns).WithHint("declare a table with those that you need, and COPY into it")
}

// name sets the columns, as text. Each is called so that it needs no quotes for its case
// or spaces, unless that would make two alike.
func (in *Inferred) name(names []string) error {
	if len(names) > maxColumns {
		return in.tooWide()
	}
	alike := map[string]int{}
	for _, name := range names {
		alike[looseName(name)]++
	}
	for _, name := range names {
		if loose := looseName(name); alike[loose] == 1 && loose != "" {
			name = loose
		}
		in.Columns = append(in.Columns, column.Field{Name: name, Type: column.String})
	}
	return nil
}

// distinctNames gives a name to each blank field of a header, and numbers repeated ones.
func distinctNames(names []string) []string {
	distinct, taken := slices.Clone(names), map[string]bool{}
	for _, name := range names {
		taken[looseName(name)] = true
	}
	seen := map[string]int{}
	for i, name := range names {
		stem := looseName(name)
		if seen[name]++; stem == "" {
			distinct[i] = fmt.Sprint("column", i+1)
		} else if seen[name] > 1 {
			distinct[i] = fmt.Sprint(stem, "_", seen[name])
		} else {
			continue
		}
		for taken[distinct[i]] {
			distinct[i] += "_"
		}
		taken[distinct[i]] = true
	}
	return distinct
}

// withDistinct gives blank and repeated fields the names that [distinctNames] has for
// them, where columns are so called.
func withDistinct(names []string, declared column.Schema) []string {
	distinct := distinctNames(names)
	for i, name := range distinct {
		if name != names[i] && declared.Index(name) < 0 {
			distinct[i] = names[i]
		}
	}
	return distinct
}

var errSampled = errors.New("the sample is complete")

// chooseTypes reads the first rows as text, and gives each column the type that holds them.
func (in *Inferred) chooseTypes(ctx context.Context, profiles []profile) error {
	opts, isCSV := in.opts, in.opts.Format != format.JSON
	detectsTotals := isCSV && opts.TotalRow == nil
	if detectsTotals {
		opts.TotalRow = new(false) // it takes types to tell
	}
	f, err := Open(in.dir, in.path, in.Columns, in.Columns.Positions(), opts)
	if err != nil {
		return err
	}
	defer f.Close()
	left := in.sample
	for part, err := range f.Parts() {
		if err == nil {
			err = column.Each(part, func(b *column.Batch) error {
				if detectsTotals || isCSV && *opts.TotalRow {
					clearTotalLabels(b)
				}
				for i, v := range b.Slice(0, int(min(int64(b.Rows), left))).Columns {
					profiles[i].observe(v)
				}
				if left -= int64(b.Rows); left <= 0 {
					return errSampled
				}
				return ctx.Err()
			})
		}
		if errors.Is(err, errSampled) {
			break
		} else if err != nil {
			return err
		}
	}
	in.Notices = append(in.Notices, f.getSkipNotices()...)
	in.settle(profiles)
	if !detectsTotals || left <= 0 {
		return nil
	}
	return in.noteTotals()
}

// noteTotals passes on what the reader has to say of a last row of totals.
func (in *Inferred) noteTotals() error {
	f, err := in.Open(nil)
	if err != nil {
		return err
	}
	defer f.Close()
	for _, err := range f.Parts() {
		if err != nil {
			return err
		}
	}
	in.Notices = append(in.Notices, f.Notices()...)
	return nil
}

// settle gives the columns their types and spellings.
func (in *Inferred) settle(profiles []profile) {
	doubts, shown := make([]string, len(profiles)), map[byte]bool{}
	for i := range profiles {
		in.Columns[i].Type, doubts[i] = profiles[i].choose()
		shown[profiles[i].spelling.Decimal] = true
	}
	isPointAmbiguous := shown[','] || in.commaLocale && !shown['.']
	in.opts.Exact, in.opts.ColumnSpellings = true, map[string]format.Spelling{}
	for i, p := range profiles {
		field := &in.Columns[i]
		isAmbiguous := strings.Contains(p.example, ",") || isPointAmbiguous && p.example != ""
		if isAmbiguous && field.Type.IsNumber() && p.spelling.Decimal == 0 {
			field.Type = column.String
			doubts[i] = fmt.Sprintf("%q could have decimals or thousands; DECIMAL_SEPARATOR '.' or ',' settles it", p.example)
		}
		if doubts[i] != "" {
			in.TypeNotices = append(in.TypeNotices, fmt.Sprintf("column %q of %s is text: %s", field.Name, in.path, doubts[i]))
		}
		p.spelling.Exact = true
		in.opts.ColumnSpellings[field.Name] = p.spelling
	}
	in.Notices = append(in.Notices, in.TypeNotices...)
}

// clearTotalLabels blanks the label of each row of a text batch that may be a total,
// so that it does not make text of a column of numbers or times.
func clearTotalLabels(b *column.Batch) {
	fields := make([]string, len(b.Columns))
	for row := range b.Rows {
		for i, v := range b.Columns {
			fields[i] = v.Strings[row]
		}
		index := max(findLabel(fields), 0)
		if _, ok := cutSubtotalLabel(fields[index]); ok && hasOnlyAmounts(fields[index+1:]) {
			b.Columns[index].Strings[row] = ""
		}
	}
}
