package mview_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/mview"
)

// cents has a value receiver for Value.
type cents int64

var errNegativeCents = errors.New("cents is negative")

func (c cents) Value() (driver.Value, error) {
	if c < 0 {
		return nil, errNegativeCents
	}
	return fmt.Sprintf("%d.%02d", c/100, c%100), nil
}

func (c *cents) Scan(source any) error {
	text, _ := source.(string)
	n, err := strconv.ParseInt(strings.Replace(text, ".", "", 1), 10, 64)
	*c = cents(n)
	return err
}

// labelSet has a pointer receiver for Value, and no supported underlying type.
type labelSet map[string]string

func (l *labelSet) Value() (driver.Value, error) { return json.Marshal(*l) }
func (l *labelSet) Scan(source any) error        { return json.Unmarshal([]byte(source.(string)), l) }

// Passthrough returns and stores any driver value.
type Passthrough struct{ value any }

func (p Passthrough) Value() (driver.Value, error) { return p.value, nil }

func (p *Passthrough) Scan(source any) error {
	p.value = source
	return nil
}

type panickingValuer struct{}

func (panickingValuer) Value() (driver.Value, error) { panic("Value failed") }

func TestValuerAndScannerFields(t *testing.T) {
	type product struct {
		Price    cents
		Discount *cents
		Tax      sql.Null[cents]
		Labels   labelSet
	}
	db := open(t, "", "CREATE TABLE products (price NUMERIC(8,2) PRIMARY KEY, discount NUMERIC(8,2), tax NUMERIC(8,2), labels TEXT)")
	ctx := t.Context()
	products := []product{
		{1999, new(cents(5)), sql.Null[cents]{V: 380, Valid: true}, labelSet{"size": `5"`}},
		{2000, nil, sql.Null[cents]{}, labelSet{}},
	}
	check(t, mview.Append(ctx, db, "products", products...))
	check(t, mview.Upsert(ctx, db, "products", products...))
	expectLines(t, "stored", lines(t, db, "SELECT * FROM products ORDER BY price"), `19.99|0.05|3.80|{"size":"5\""}`, "20.00|NULL|NULL|{}")
	for _, expected := range products {
		price, err := column.FromValuer(expected.Price)
		check(t, err)
		labels, err := column.FromValuer(&expected.Labels)
		check(t, err)
		discount, err := column.FromValuer(expected.Discount)
		check(t, err)
		actual, _, err := mview.Get[product](ctx, db, "products", mview.Key("price", price))
		if err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("Get: got %+v, expected %+v: %v", actual, expected, err)
		}
		const query = "SELECT count(*) FROM products WHERE price = $1 AND labels = $2 AND discount IS NOT DISTINCT FROM $3"
		expectLines(t, "parameters", queryLines(t, db.Session(), query, price, labels, discount), "1")
	}

	err := mview.Append(ctx, db, "products", product{Price: 1}, product{Price: -1})
	if !errors.Is(err, errNegativeCents) || !strings.Contains(err.Error(), `row 1, column "price"`) {
		t.Errorf("a failing Value method gave %v", err)
	}
	expectLines(t, "after the error", lines(t, db, "SELECT count(*) FROM products"), "2")
	result, err := db.Query(ctx, "SELECT 'abc' AS price")
	check(t, err)
	for _, err = range mview.Rows[struct{ Price cents }](result) {
		break
	}
	if !errors.Is(err, strconv.ErrSyntax) {
		t.Errorf("a failing Scan method gave %v", err)
	}
}

func TestValuerResultTypes(t *testing.T) {
	type row struct {
		ID int
		Passthrough
	}
	at := time.Date(2024, 1, 31, 23, 59, 59, 999999600, time.UTC)
	for columnType, c := range map[string]struct{ written, expected []any }{
		"NUMERIC(8,2)":     {[]any{int64(1), "2.5", nil, 0.25, []byte("3"), int64(4)}, []any{"1.00", "2.50", nil, "0.25", "3.00", "4.00"}},
		"INT":              {[]any{int64(1), uint8(2), "3"}, []any{int64(1), int64(2), int64(3)}},
		"DOUBLE PRECISION": {[]any{1.5}, []any{1.5}},
		"BOOLEAN":          {[]any{true, "no"}, []any{true, false}},
		"BYTEA":            {[]any{[]byte("\\x\xff"), []byte(nil)}, []any{[]byte("\\x\xff"), nil}},
		"TIMESTAMPTZ":      {[]any{at}, []any{at.Truncate(time.Microsecond)}},
		"INTERVAL":         {[]any{time.Hour, "1 day"}, []any{"01:00:00", "1 day"}},
	} {
		db := open(t, "", "CREATE TABLE items (id INT, passthrough "+columnType+")")
		rows := make([]row, column.BatchRows+len(c.written))
		for i := range rows {
			rows[i] = row{i, Passthrough{c.written[i%len(c.written)]}}
		}
		check(t, mview.Append(t.Context(), db, "items", rows...))
		rowCount := 0
		for actual, err := range mview.Scan[row](t.Context(), db, "items") {
			check(t, err)
			rowCount++
			if expected := c.expected[actual.ID%len(c.expected)]; !reflect.DeepEqual(actual.value, expected) {
				t.Fatalf("%s, row %d: got %#v, expected %#v", columnType, actual.ID, actual.value, expected)
			}
		}
		if rowCount != len(rows) {
			t.Errorf("%s: read %d rows, expected %d", columnType, rowCount, len(rows))
		}
	}
}

func TestInvalidValuerResults(t *testing.T) {
	type row struct{ N driver.Valuer }
	db := open(t, "", "CREATE TABLE numbers (n SMALLINT)")
	for message, valuer := range map[string]driver.Valuer{
		`row 1, column "n": invalid input syntax`:  Passthrough{"abc"},
		`row 1, column "n": smallint out of range`: Passthrough{int64(1 << 20)},
		"cannot convert type boolean":              Passthrough{true},
		"the result type []int is not supported":   Passthrough{[]int{1}},
		"Value failed":                             panickingValuer{},
	} {
		err := mview.Append(t.Context(), db, "numbers", row{nil}, row{valuer})
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, expected %q", err, message)
		}
	}
	expectLines(t, "after the errors", lines(t, db, "SELECT count(*) FROM numbers"), "0")
}
