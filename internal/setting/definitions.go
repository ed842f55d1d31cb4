package setting

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// ServerVersion is that of the PostgreSQL whose behaviour weir follows.
const ServerVersion = "18.0 (weir)"

// The names of the settings that a session reads, or answers for itself.
const (
	DefaultReadOnly = "default_transaction_read_only"
	ReadOnly        = "transaction_read_only"
	User            = "session_authorization"
)

// acceptor checks a value, records what follows from it, and returns it as SHOW spells it.
type acceptor func(v *Values, value string) (string, error)

var isolation = oneOf("read committed", "read uncommitted")

// definitions has each setting with its default. One with no acceptor is fixed.
var definitions = []struct {
	Setting
	accept acceptor
}{
	{Setting{"application_name", "", "What the client calls itself.", true}, label},
	{Setting{"bytea_output", "hex", "How bytes are spelled.", false}, oneOf("hex")},
	{Setting{"client_encoding", "UTF8", "The client's character set.", true}, encoding},
	{Setting{"client_min_messages", "notice", "The least level of message that is sent.", false}, messages},
	{Setting{"DateStyle", "ISO, MDY", "How dates are spelled.", true}, dateStyle},
	{Setting{"default_transaction_isolation", "read committed", "The isolation of each new transaction.", false}, isolation},
	{Setting{DefaultReadOnly, "off", "Whether writes are refused.", true}, boolean("on", "off")},
	{Setting{"extra_float_digits", "1", "Floats have the fewest digits that read back exactly.", false}, oneOf("1", "2", "3")},
	{Setting{"in_hot_standby", "off", "Whether the server is a standby.", true}, nil},
	{Setting{"integer_datetimes", "on", "Whether times are held as integers.", true}, nil},
	{Setting{"IntervalStyle", "postgres", "How intervals are spelled.", true}, oneOf("postgres")},
	{Setting{"is_superuser", "off", "Whether the user is a superuser.", true}, nil},
	{Setting{"jit", "off", "Whether queries are compiled to machine code.", false}, boolean("off")},
	{Setting{"lock_timeout", "0", "A wait for a lock has no limit of its own.", false}, oneOf("0")},
	{Setting{"max_identifier_length", "63", "The most bytes in a name.", false}, nil},
	{Setting{"search_path", `"$user", public`, "The schemas in which a bare name is looked for.", true}, searchPath},
	{Setting{"server_encoding", "UTF8", "The server's character set.", true}, nil},
	{Setting{"server_version", ServerVersion, "The version of PostgreSQL that weir follows.", true}, nil},
	{Setting{"server_version_num", "180000", "The same version, as a number.", false}, nil},
	{Setting{User, "", "The session's user.", true}, nil},
	{Setting{"standard_conforming_strings", "on", "Whether a backslash in quotes is itself.", true}, boolean("on")},
	{Setting{"statement_timeout", "0", "How long a statement may run, or 0 for no limit.", false}, timeout},
	{Setting{"synchronous_commit", "on", "Whether a commit waits for the disk.", false}, boolean("on")},
	{Setting{"TimeZone", "UTC", "The zone in which times are read and spelled.", true}, zone},
	{Setting{"transaction_deferrable", "off", "Whether this transaction waits for a safe snapshot.", false}, boolean("off")},
	{Setting{"transaction_isolation", "read committed", "The isolation of this transaction.", false}, isolation},
	{Setting{ReadOnly, "off", "Whether this transaction refuses writes.", false}, boolean("on", "off")},
}

func unsupported(value string, supported ...string) error {
	return fault.New(fault.Unsupported, "%.100q is not supported", value).WithHint("use %s", strings.Join(supported, " or "))
}

func oneOf(supported ...string) acceptor {
	return func(_ *Values, value string) (string, error) {
		if lower := strings.ToLower(value); slices.Contains(supported, lower) {
			return lower, nil
		}
		return "", unsupported(value, supported...)
	}
}

func boolean(supported ...string) acceptor {
	return func(v *Values, value string) (string, error) {
		parsed, err := column.Parse(column.Boolean, value, nil)
		if err != nil {
			return "", fault.New(fault.BadParameter, "%.100q is not a Boolean value", value)
		}
		return oneOf(supported...)(v, []string{"off", "on"}[parsed.Int])
	}
}

func label(_ *Values, value string) (string, error) {
	const most = 1000
	if len(value) > most || !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
		return "", fault.New(fault.BadParameter, "expected text of at most %d bytes", most)
	}
	return value, nil
}

// encoding takes SQL_ASCII too, which asks for the server's bytes as they are.
func encoding(_ *Values, value string) (string, error) {
	switch strings.ToLower(strings.NewReplacer("-", "", "_", "", "'", "").Replace(value)) {
	case "utf8", "unicode":
		return "UTF8", nil
	case "sqlascii":
		return "SQL_ASCII", nil
	}
	return "", unsupported(value, "UTF8")
}

func messages(v *Values, value string) (string, error) {
	level, err := oneOf("notice", "warning", "error", "log", "debug1", "debug2", "debug3", "debug4", "debug5")(v, value)
	v.Quiet = level == "warning" || level == "error"
	return level, err
}

func dateStyle(_ *Values, value string) (string, error) {
	for part := range strings.SplitSeq(strings.ToLower(value), ",") {
		if !slices.Contains([]string{"iso", "mdy", "us"}, strings.TrimSpace(part)) {
			return "", unsupported(value, "ISO, MDY")
		}
	}
	return "ISO, MDY", nil
}

// searchPath takes the paths that find what the default finds. As in PostgreSQL, a
// schema that does not exist is passed over.
func searchPath(v *Values, value string) (string, error) {
	has := func(schema string) bool {
		return slices.ContainsFunc(strings.Split(value, ","), func(part string) bool {
			part = strings.TrimSpace(part)
			return strings.EqualFold(part, schema) || part == `"`+schema+`"`
		})
	}
	if !has("public") || has("information_schema") {
		return "", unsupported(value, "public, which holds every table and view")
	}
	return label(v, value)
}

var (
	quantity = regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*$`)
	units    = []unit{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond}}
)

type unit struct {
	name string
	size time.Duration
}

func timeout(v *Values, value string) (string, error) {
	bad := fault.New(fault.BadParameter, "%.100q is not a time from 0 to %d ms", value, math.MaxInt32).
		WithHint("the units are us, ms, s, min, h and d")
	parts := quantity.FindStringSubmatch(value)
	if parts == nil {
		return "", bad
	}
	n, err := strconv.ParseFloat(parts[1], 64)
	i := slices.IndexFunc(units, func(u unit) bool { return u.name == cmp.Or(parts[2], "ms") })
	if err != nil || i < 0 {
		return "", bad
	}
	millis := math.RoundToEven(n * float64(units[i].size) / float64(time.Millisecond))
	if millis > math.MaxInt32 {
		return "", bad
	}
	if v.Timeout = time.Duration(millis) * time.Millisecond; v.Timeout == 0 {
		return "0", nil
	}
	largest := units[slices.IndexFunc(units, func(u unit) bool { return v.Timeout%u.size == 0 })]
	return strconv.FormatInt(int64(v.Timeout/largest.size), 10) + largest.name, nil
}
