package mview

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
)

// addFile infers a file's columns, and makes it one of a statement's own relations.
func (s *Session) addFile(ctx context.Context, r *relations, file sql.File) error {
	if s.ReadOnly {
		return fault.New(fault.Denied, "a read-only session cannot read files")
	} else if r.files[file.Name] != nil {
		return nil
	}
	file.Options.Zone = s.zone
	inferred, err := decode.Infer(ctx, s.db.files, file.Path, cmp.Or(file.Sample, decode.SampleRows), file.Options)
	if err != nil {
		return inFrom(err)
	}
	if r.files == nil {
		r.schema, r.files = maps.Clone(r.schema), map[string]*decode.Inferred{}
	}
	r.schema[file.Name], r.files[file.Name] = &plan.Relation{Name: file.Name, Columns: inferred.Columns}, inferred
	return nil
}

// copyOption finds COPY's options in a message.
var copyOption = regexp.MustCompile(`\b(FORMAT|HEADER|DELIMITER|ENCODING|TOTAL_ROW|DATE_ORDER|DECIMAL_SEPARATOR)\b`)

// optionHint says how the option that some text names is given in FROM.
func optionHint(text string) string {
	if option := copyOption.FindString(text); option != "" {
		return "; in FROM that is read_file('...', " + strings.ToLower(option) + " => ...)"
	}
	return ""
}

// inFrom suits the hint of a decoder's error to a file whose columns were not declared.
func inFrom(err error) error {
	e, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	e = new(*e)
	switch option := optionHint(e.Hint); {
	case option != "":
		e.Hint += option
	case strings.Contains(e.Message, `, column "`) && strings.Contains(e.Message, ", line "), strings.HasSuffix(e.Message, "is not among the columns"):
		e.Hint = "the columns come from the file's first rows; use read_file('...', sample => 'all'), or declare a table and COPY into it"
	}
	return e
}

// fileNotices returns what the user should know of the files that a statement reads.
func (r *relations) fileNotices() (notices []string) {
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		for _, notice := range r.files[name].Notices {
			notices = append(notices, notice+optionHint(notice))
		}
	}
	return notices
}

// addTypeNotices appends to the hint of a type error the reasons why columns of the statement's
// files are text, since a statement that fails has no notices.
func (r *relations) addTypeNotices(err error) error {
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || !slices.Contains([]fault.Code{fault.UndefinedFunction, fault.TypeMismatch, fault.CannotCast}, e.Code) {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		for _, notice := range r.files[name].TypeNotices {
			err = fault.AddHint(err, notice+optionHint(notice))
		}
	}
	return err
}

// scanFile decodes only the columns that a query reads.
func scanFile(inferred *decode.Inferred) query.Parts {
	return query.Parts{Explain: inFrom, Open: func(wanted []int) (iter.Seq2[column.Stream, error], func() error, error) {
		file, err := inferred.Open(wanted)
		if err != nil {
			return nil, nil, inFrom(err)
		}
		return file.Parts(), file.Close, nil
	}}
}
