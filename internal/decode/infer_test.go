package decode

import (
	"encoding/csv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/files"
)

// Whatever a column mixes, the type that is inferred from all of it must read all of it.
func TestInferredTypesHoldTheirSample(t *testing.T) {
	families := [][]string{
		{"0", "-0", "7", "+7", "007", "1.5", "1.", ".5", "1,5", "1,234", "1.234", "1,234.5", "1.234,5", "1 234", "(5)", "5.0", "0e0", "1e3", "1e-400", "9e307", "99e307",
			"NaN", "-inf", "9223372036854775808", "-9223372036854775808", "0.1234567890123456789012", "123456789012345678901234567890", "0.30000000000000004", "+", "()", "−3", "0x1F",
			"12E3", "1,5e3", "1.234e2", "1,234e2", "1,000", "1.000", "192.168.100.200"},
		{"2024-03-01", "2024/3/1", "20240301", "1 Mar 2024", "01-Mar-24", "03/04/2024", "25/04/2024", "04/25/2024", "1.2.24", "2024-W09-5", "2024-03-01 9 AM", "2024-03-01T09:15Z",
			"2024-03-01 09:15:00.123456789", "9999-12-31 00:00", "2024-03-01 09:15 Asia/Tokyo", "Fri Mar 1 09:15:00 2024", "25/04/2024 1:05 PM", "20240301T091500", "2024-02-30",
			"3/25/24", "25.03.24", "1-Mar-24", "1/1/24", "2024-061"},
		{"09:15", "9:15 pm", "25:00", "09:15+01", "1:2"},
		{"true", "F", "f", "yes"},
	}
	rapid.Check(t, func(r *rapid.T) {
		var text strings.Builder
		w := csv.NewWriter(&text)
		value := rapid.SampledFrom(append([]string{"", "NA", " 1 "}, rapid.SampledFrom(families).Draw(r, "family")...))
		for _, v := range append([]string{"v"}, rapid.SliceOfN(value, 1, 3).Draw(r, "values")...) {
			_ = w.Write([]string{"k", v})
		}
		w.Flush()
		in, err := Infer(t.Context(), files.Dir{}, writeFile(t, "f.csv", text.String()), SampleRows, Options{})
		if err != nil {
			r.Fatal(err)
		}
		f, err := in.Open([]int{1})
		if err == nil {
			err = eachBatch(f, func(*column.Batch) {})
		}
		if err != nil {
			r.Fatalf("%q as %s: %v", text.String(), in.Columns[1].Type, err)
		}
	})
}
