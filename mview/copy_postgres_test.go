//go:build integration

package mview_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Random input must be taken or refused as by PostgreSQL, and be written back as the same bytes.
func TestCopyMatchesPostgreSQL(t *testing.T) {
	address := os.Getenv("WEIR_POSTGRES")
	if address == "" {
		t.Fatal("WEIR_POSTGRES must give the address of a PostgreSQL; .ci/run starts one")
	}
	postgres, err := pgconn.Connect(t.Context(), address)
	check(t, err)
	defer postgres.Close(t.Context())
	const table = " TABLE copied (a TEXT, b TEXT)"
	check(t, postgres.Exec(t.Context(), "CREATE TEMPORARY"+table).Close())
	db := open(t, "", "CREATE"+table)
	formats := []string{
		"FORMAT text, DELIMITER ','", "FORMAT text, DELIMITER ',', NULL ''", "FORMAT csv", "FORMAT csv, NULL 'N'", `FORMAT csv, ESCAPE '\'`, "FORMAT csv, QUOTE 'x'",
	}
	pieces := []string{"x", "N", "n", "1", "é", " ", "\t", `"`, `""`, `\`, `\N`, `\\`, "\"\n,\""}
	random := rand.New(rand.NewPCG(1, 2))
	taken := 0
	for range 1500 {
		var input string
		for _, end := range []string{",", "\n", ",", "\n"} {
			for range random.IntN(3) {
				input += pieces[random.IntN(len(pieces))]
			}
			input += end
		}
		in := formats[random.IntN(len(formats))]
		if strings.Contains(in, "csv") {
			in += []string{"", ", FORCE_NULL (a)", ", FORCE_NOT_NULL (b)"}[random.IntN(3)]
		}
		in = "COPY copied FROM STDIN (" + in + ")"
		_, theirs := postgres.CopyFrom(t.Context(), strings.NewReader(input), in)
		if _, ours := pipe(t, db, in, input); (ours == nil) != (theirs == nil) {
			t.Fatalf("%s of %q: weir gives %v, PostgreSQL %v", in, input, ours, theirs)
		} else if ours != nil {
			continue
		}
		taken++
		for _, format := range []string{formats[random.IntN(len(formats))] + ", HEADER", "FORMAT binary"} {
			out := "COPY (SELECT * FROM copied ORDER BY a, b) TO STDOUT (" + format + ")"
			var want strings.Builder
			_, err := postgres.CopyTo(t.Context(), &want, out)
			check(t, err)
			if got, err := pipe(t, db, out, ""); err != nil || strings.Join(got, "") != want.String() {
				t.Fatalf("%s of %q, then %s: got %q, %v; want %q", in, input, format, got, err, &want)
			}
		}
		check(t, postgres.Exec(t.Context(), "DELETE FROM copied").Close())
		check(t, db.Exec(t.Context(), "DELETE FROM copied"))
	}
	if taken < 300 {
		t.Errorf("only %d inputs were valid", taken)
	}
}
