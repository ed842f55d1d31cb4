package link

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sql"
)

// Options are those of a source or a sink. A connector asks for each that it knows,
// and then checks [Options.Err].
type Options struct {
	given map[string]string
	asked []string
	err   error
}

// NewOptions returns options that have not been asked for.
func NewOptions(given map[string]string) *Options { return &Options{given: given} }

// Lookup returns an option, and whether it was given.
func (o *Options) Lookup(name string) (value string, given bool) {
	o.asked = append(o.asked, name)
	value, given = o.given[name]
	return value, given
}

// Text returns an option, or "".
func (o *Options) Text(name string) string {
	value, _ := o.Lookup(name)
	return value
}

// Required returns an option that must be given.
func (o *Options) Required(name string) string {
	value := o.Text(name)
	if value == "" {
		o.Check(name, fault.New(fault.BadParameter, "it is required"))
	}
	return value
}

// Choice returns one of some words, in any case. The first is the default.
func (o *Options) Choice(name string, words ...string) string {
	value := strings.ToLower(cmp.Or(o.Text(name), words[0]))
	if !slices.Contains(words, value) {
		o.Check(name, fault.New(fault.BadParameter, "%q is not one of %s", value, strings.Join(words, ", ")))
	}
	return value
}

// Bool returns an option that is false by default.
func (o *Options) Bool(name string) bool {
	value, err := column.Parse(column.Boolean, cmp.Or(o.Text(name), "false"), nil)
	o.Check(name, err)
	return value.Int != 0
}

// Duration returns a fixed length of time, or 0 if it was not given.
func (o *Options) Duration(name string) time.Duration {
	text, given := o.Lookup(name)
	if !given {
		return 0
	}
	d, err := sql.ParseFixed(text)
	o.Check(name, err)
	return d
}

// Check records an option's fault, if err is not nil.
func (o *Options) Check(name string, err error) {
	if err != nil && o.err == nil {
		o.err = fault.Within(err, "option %s", name)
	}
}

// Err returns an option that nobody has asked for, or else the first fault.
func (o *Options) Err() error {
	known := slices.Compact(slices.Sorted(slices.Values(o.asked)))
	for _, name := range slices.Sorted(maps.Keys(o.given)) {
		if !slices.Contains(known, name) {
			return fault.New(fault.UndefinedObject, "there is no option %q here", name).WithHint("there are %s", strings.Join(known, ", ")).Suggest(name, known)
		}
	}
	return o.err
}

// secretWords are in the names of the options whose values must never be shown.
var secretWords = []string{"password", "secret", "token", "credentials", "authorization", "tls_key"}

// secrets returns the parts of some options that must never be shown, longest first. Of a
// URL that is all but its scheme and host, as a path or a query can be a password too.
func secrets(options map[string]string) (found []string) {
	for name, value := range options {
		if slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) }) {
			found = append(found, value)
		} else if strings.HasSuffix(name, "url") {
			for one := range strings.SplitSeq(value, ",") {
				u, err := url.Parse(strings.TrimSpace(one))
				if err != nil || u.Host == "" {
					found = append(found, one)
					continue
				}
				password, has := u.User.Password()
				// A name with no password may be a token, but not to PostgreSQL.
				if found = append(found, password, u.RawQuery); has || !strings.HasPrefix(u.Scheme, "postgres") {
					found = append(found, u.User.String())
				}
				if !has && !strings.HasPrefix(u.Scheme, "postgres") {
					found = append(found, u.User.Username())
				}
				if strings.HasPrefix(u.Scheme, "http") && len(u.Path) > 1 {
					found = append(found, u.Path, u.EscapedPath())
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(found, func(secret string) bool { return secret == "" })
}
