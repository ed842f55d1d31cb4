package webhook

import (
	"net/http"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
)

// The check is only called: none of these addresses is dialled.
func TestRefuseLinkLocal(t *testing.T) {
	for host, refused := range map[string]bool{
		"169.254.169.254": true, "169.254.0.1": true, "[::ffff:169.254.169.254]": true, "[64:ff9b::a9fe:a9fe]": true, "[fe80::1%eth0]": true,
		"[fd00:ec2::254]": true, "100.100.100.200": true, "127.0.0.1": false, "10.0.0.1": false, "192.0.2.1": false, "[::1]": false,
	} {
		if err := refuseLinkLocal("tcp", host+":80", nil); fault.Is(err, fault.Denied) != refused || !refused && err != nil {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "7": 7 * time.Second, "99999999999999999999": time.Hour, time.Now().Add(48 * time.Hour).UTC().Format(http.TimeFormat): time.Hour,
	} {
		if got := retryAfter(header); got != want {
			t.Errorf("%q: %v", header, got)
		}
	}
}
