package decode

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/column"
)

func TestPatternHasOneCurrencyPerColumn(t *testing.T) {
	directory := filepath.Dir(writeFile(t, "1.csv", "price\n$5\n"))
	if err := os.WriteFile(filepath.Join(directory, "2.json"), []byte(`{"price":"6 €"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	actual := showAll(filepath.Join(directory, "*"), column.Schema{{Name: "price", Type: column.BareNumeric}})
	expected := `2.json, line 1, column "price": "6 €" is in €, but other values of the column are in $`
	if !strings.Contains(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
