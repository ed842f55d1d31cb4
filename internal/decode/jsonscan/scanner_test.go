package jsonscan

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"pgregory.net/rapid"
)

var surrogate = regexp.MustCompile(`(?i)\\ud[89a-f]`)

// differs finds what is meant to be read otherwise.
var differs = regexp.MustCompile(`NaN|Infinity|\\u0000`)

// agree checks a scanner, which has seen other records, against encoding/json.
func agree(t interface{ Fatalf(string, ...any) }, s *Scanner, data string) {
	if !utf8.ValidString(data) || differs.MatchString(data) || len(data) > 2*MaxDepth {
		return
	}
	s.Reset()
	end, err := s.Record(data, SkipSpace(data, 0))
	var want map[string]json.RawMessage
	valid := json.Unmarshal([]byte(data), &want) == nil && want != nil
	if got := err == nil && SkipSpace(data, end) == len(data); got != valid {
		t.Fatalf("%q: accepted is %v (%v), want %v", data, got, err, valid)
	}
	for i, key := range []string{"a", "b"} {
		if c := s.Columns[i]; valid && (c.Kinds[0] == Missing) != (want[key] == nil) {
			t.Fatalf("%q: %s has kind %d", data, key, c.Kinds[0])
		} else if text := string(want[key]); valid && text != "" {
			if text[0] == '"' {
				_ = json.Unmarshal(want[key], &text)
			}
			if c.Texts[0] != text && (!surrogate.MatchString(data) || !strings.ContainsRune(c.Texts[0], utf8.RuneError)) {
				t.Fatalf("%q: %s is %q, want %q", data, key, c.Texts[0], text)
			}
		}
	}
}

func exactScanner() *Scanner {
	return NewPaths([]string{"a", "b", "a.b", "b[1].a"}, []int{0, 1, 2, 3}, func(key string) string { return key }).Scanner()
}

func FuzzRecord(f *testing.F) {
	f.Add(`{"a":-1.5e+3,"b":"x\u00e9\ud83d\ude00\n","c":[true,false,null,{}]}`)
	f.Add(` { "\u0061" : {"b":[]} , "b" : [0,{"a":"é long enough for words"}], "a":2 } `)
	s := exactScanner()
	f.Fuzz(func(t *testing.T, data string) { agree(t, s, data) })
}

func TestAgainstEncodingJSON(t *testing.T) {
	scalar := rapid.SampledFrom([]string{`0`, `-1.5E-3`, `12`, `null`, `true`, `false`, `""`, `"é and more than eight"`, `"\"\\\u00e9\ud83d\ude00"`, `[]`, `{}`})
	key := rapid.SampledFrom([]string{`"a":`, `"b":`, `"c":`, ` "a" : `, `"\u0062":`, `"ab":`})
	var value *rapid.Generator[string]
	object := rapid.Custom(func(t *rapid.T) string {
		return "{" + strings.Join(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string { return key.Draw(t, "") + value.Draw(t, "") }), 0, 3).Draw(t, ""), ",") + "}"
	})
	array := rapid.Custom(func(t *rapid.T) string { return "[" + value.Draw(t, "") + ", " + value.Draw(t, "") + "]" })
	value = rapid.OneOf(scalar, scalar, scalar, scalar, object, array)
	s := exactScanner()
	rapid.Check(t, func(t *rapid.T) {
		data := object.Draw(t, "record")
		agree(t, s, data)
		for i := range min(len(data), 60) {
			for _, with := range []string{"", "0", ",", `"`, `\`, "\n", "e", ".", "}"} {
				agree(t, s, data[:i]+with+data[i+1:])
			}
			agree(t, s, data[:i])
		}
	})
}

// BenchmarkScan sets the scanner beside a general decoder doing the same work.
func BenchmarkScan(b *testing.B) {
	var text strings.Builder
	const rows = 2048
	for i := range rows {
		fmt.Fprintf(&text, `{"at":"2024-03-01 09:15:%02d","customer":%d,"amount":%d.25,"status":"shipped","gift":false}`+"\n", i%60, i*7, i%300)
	}
	data, keys := text.String(), []string{"at", "customer", "amount"}
	b.Run("scanner", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		s := NewPaths(keys, []int{0, 1, 2}, strings.ToLower).Scanner()
		for b.Loop() {
			s.Reset()
			for at := 0; at < len(data); at++ {
				at, _ = s.Record(data, at)
			}
		}
	})
	b.Run("jx", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		var d jx.Decoder
		var texts [3][rows][]byte
		for b.Loop() {
			d.ResetBytes(bytesOf(data))
			for row := range rows {
				n := -1
				_ = d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
					if n++; n >= len(keys) || string(key) != keys[n] {
						return d.Skip()
					}
					texts[n][row], err = d.Raw()
					return err
				})
			}
		}
	})
}
