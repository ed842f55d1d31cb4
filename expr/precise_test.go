package expr_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
)

func TestPrecisionAsInPostgreSQL(t *testing.T) { eachCase(t, "precision.txt", value) }

// A view's retractions must cancel the rows that it computed before Precise existed.
func TestStoredExpressionWithoutPreciseKeepsItsResult(t *testing.T) {
	for text, expected := range map[string]string{
		"10::float8 ^ 308": "1.0000000000000006e+308",
		"1e-30 / 3e20":     "0.00000000000000000000000000000000000000",
	} {
		stored := string(must(json.Marshal(must(resolve(text)))))
		var r expr.Resolved
		if err := json.Unmarshal([]byte(strings.ReplaceAll(stored, `,"Precise":true`, "")), &r); err != nil {
			t.Fatal(err)
		}
		out := must(must(expr.Compile(r)).Eval(&column.Batch{Rows: 1}))
		if actual := out.Columns[0].Value(0).String(); actual != expected {
			t.Errorf("%s => %s; expected %s", text, actual, expected)
		}
	}
}
