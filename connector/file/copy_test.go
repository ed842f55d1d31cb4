package file_test

import (
	"fmt"
	"strings"
	"testing"
)

// A compressed rotated file starts with the same header as the current file, but is not a copy of it.
func TestCompressedRotationWithSharedHeaderIsRead(t *testing.T) {
	longHeader := "n,s," + strings.Repeat("x", 2000) + "\n"
	for _, test := range []struct {
		name, header, currentRows string
		expectedRowCount          int
	}{
		{"only a header", "n,s,x\n", "", 2},
		{"partial record", "n,s,x\n", "1", 2},
		{"header above 1 KiB", longHeader, "12,c,c\n13,d,d\n14,e,e\n", 5},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newScene(t)
			s.write("app.csv", test.header+test.currentRows)
			s.write("app.csv.1.gz", gzipped(test.header+"10,a,a\n11,b,b\n"))
			s.follow("app.csv", "")
			s.has(test.expectedRowCount)
			s.rejected()
			s.replays()
		})
	}
}

func TestLargeCompressedCopyIsNotRead(t *testing.T) {
	const rowCount = 100_000
	var content strings.Builder
	content.WriteString("n,s\n")
	for n := range rowCount {
		fmt.Fprintf(&content, "%d,a\n", n)
	}
	s := newScene(t)
	s.write("app.csv", content.String())
	s.write("app.csv.1.gz", gzipped(content.String()))
	s.follow("app.csv", "")
	s.has(rowCount)
}
