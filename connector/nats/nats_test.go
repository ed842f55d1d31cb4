package nats

import (
	"testing"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/mview"
)

func TestMain(m *testing.M) { linktest.Main(m, Connector()) }

func TestRefusedBeforeConnecting(t *testing.T) {
	db := linktest.Open(t, t.TempDir(), "CREATE TABLE t (k int)", mview.Files(t.TempDir()))
	address := linktest.FreeAddress(t).String()
	url := "url = 'nats://app:hunter2@" + address + "', "
	for options, want := range map[string]string{
		"stream = 'S'": "option url: it is required",
		"stream = 'S', url = 'nats://app:hunter2%@" + address + "'": "not a NATS URL",
		url + "stream = 'a.b'":                                   "not a stream's name",
		url + "stream = E'S\\r\\nPING'":                          "not a stream's name",
		url + "stream = 'S', subjects = 'a.>.b'":                 "not a subject",
		url + "stream = 'S', subjects = 'a,'":                    "not a subject",
		url + "stream = 'S', domain = 'a b'":                     "not a domain's name",
		url + "stream = 'S', format = 'parquet'":                 "option format",
		url + "stream = 'S', topic = 'a'":                        `no option "topic"`,
		url + "stream = 'S', credentials = '../user.creds'":      "outside",
		url + "stream = 'S', credentials = '-----BEGIN hunter2'": "no user's NKey seed",
		url + "stream = 'S'":                                     "no servers available",
	} {
		linktest.Refused(t, db, "CREATE SOURCE s (k int) WITH (connector = 'nats', "+options+")", want)
	}
	linktest.Refused(t, db, "CREATE SINK s FROM t WITH (connector = 'nats', "+url+"subject = 'a.*')", "without wildcards")
}
