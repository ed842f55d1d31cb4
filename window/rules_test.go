package window

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestRulesAreTheirZone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"Europe/Berlin", "Europe/Dublin", "Africa/Casablanca", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Kolkata", "America/Nuuk", "Etc/GMT+3"} {
		zone, rules := zoneOf(name), RulesOf(zoneOf(name))
		decoded, err := DecodeRules(rules.Encode())
		if err != nil || !slices.Equal(decoded, rules) {
			t.Fatalf("%s is decoded as other rules: %v", name, err)
		}
		copied, err := rules.Zone(name)
		if err != nil || !slices.Equal(RulesOf(copied), rules) {
			t.Fatalf("%s is copied with other rules: %v", name, err)
		}
		for i := range 4000 {
			first, years := []int{1800, 1}[i%2], []int64{400, 9999}[i%2]
			at := time.Date(first, 1, 1, 0, 0, random.IntN(int(years*365*secondsPerDay)), 0, time.UTC)
			if got, want := at.In(copied).String(), at.In(zone).String(); got != want {
				t.Fatalf("%s: got %s, want %s", name, got, want)
			}
		}
	}
}

func TestSplice(t *testing.T) {
	berlin, lagos := RulesOf(zoneOf("Europe/Berlin")), RulesOf(zoneOf("Africa/Lagos"))
	for after, want := range map[string]string{
		"2024-01-10 12:00:00": "2024-01-10 12:00:01", // they agree, so the clock does not jump
		"2024-07-10 12:00:00": "2024-07-11 01:00:00",
		"2024-03-31 12:00:00": "2024-04-02 01:00:00", // not so soon after the last change
	} {
		from, _ := time.Parse(time.DateTime, after)
		spliced, cut, ok := berlin.Splice(from, lagos)
		if !ok || cut.Format(time.DateTime) != want {
			t.Errorf("after %s the cut is at %s, want %s", after, cut, want)
		}
		if n := len(spliced) - 1; !spliced.AgreeFrom(cut, lagos) || spliced.AgreeFrom(from, berlin) || !slices.Equal(spliced[:n], berlin[:n]) {
			t.Errorf("after %s the rules end %v", after, spliced[n-2:])
		}
	}
	if _, _, ok := berlin.Splice(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC), lagos); ok {
		t.Error("a cut was made among the years that are repeated")
	}
}
