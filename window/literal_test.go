package window

import (
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]Duration{
		"30m":         Fixed(30 * time.Minute),
		"1D":          Fixed(24 * time.Hour),
		"2w":          Fixed(14 * 24 * time.Hour),
		"1s2ms3us4ns": Fixed(1_002_003_004),
		"1y":          {Months: 12},
		"1year1month": {Months: 13},
		"1y2mo3d":     {Months: 14, Ticks: 72 * time.Hour},
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for want, texts := range map[string][]string{
		"invalid duration": {"", "1", "h", "1x", "1.5h", "-1h", "1h 30m", "1h30", "1 day"},
		"out of range":     {"99999999999999999999s", "106752d", "106751d24h", "178956971y"},
	} {
		for _, text := range texts {
			if _, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("ParseDuration(%q): error %v, want %q", text, err, want)
			}
		}
	}
}

func TestDurationString(t *testing.T) {
	for want, d := range map[string]Duration{
		"0s":             {},
		"1y2mo":          {Months: 14},
		"1h30m":          Fixed(90 * time.Minute),
		"-1h30m":         Fixed(-90 * time.Minute),
		"24h":            Fixed(24 * time.Hour),
		"1 day":          {Days: 1},
		"1mo 2 days 12h": {Months: 1, Days: 2, Ticks: 12 * time.Hour},
	} {
		if got := d.String(); got != want {
			t.Errorf("%#v prints as %q, want %q", d, got, want)
		}
	}
}

func TestShortLiteralsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Duration{
			Months: rapid.Int32Min(0).Draw(t, "months"),
			Ticks:  time.Duration(rapid.Int64Range(0, math.MaxInt64).Draw(t, "ticks")),
		}
		if got, err := ParseDuration(want.String()); err != nil || got != want {
			t.Fatalf("%v reads back as %v, %v", want, got, err)
		}
	})
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"30m", "1y2mo3d", "1w1h1s1ms1us1ns", "9223372036854775807ns", "0s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(d.String()); err != nil || again != d {
				t.Errorf("%q is %s, which reads as %s, %v", text, d, again, err)
			}
		}
	})
}
