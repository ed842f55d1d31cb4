package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/weir/weir/internal/fault"
)

// A batch has some tries before its sink reports a fault, which would start a snapshot
// over. Retry-After is waited out between them up to mostPause, and believed up to mostRetryAfter.
const (
	tries          = 4
	leastPause     = 50 * time.Millisecond
	mostPause      = time.Minute
	mostRetryAfter = time.Hour
)

// poster makes requests.
type poster struct {
	client             *http.Client
	url, authorization string
	key                []byte
}

// deliver posts a batch, no sooner than notBefore. With an error it says when to try again.
func (p *poster) deliver(ctx context.Context, id string, body []byte, notBefore time.Time) (time.Time, error) {
	for try := 1; ; try++ {
		select {
		case <-time.After(time.Until(notBefore)):
		case <-ctx.Done():
			return notBefore, ctx.Err()
		}
		pause, err := p.post(ctx, id, body)
		notBefore = time.Now().Add(max(pause, leastPause<<try))
		if !fault.Is(err, fault.ConnectionFailure) || try == tries || pause > mostPause {
			return notBefore, err
		}
	}
}

// post makes one request. With an error it returns the pause that was asked for.
func (p *poster) post(ctx context.Context, id string, body []byte) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return 0, explain(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"weir"}, "Idempotency-Key": {id}}
	if p.authorization != "" {
		request.Header.Set("Authorization", p.authorization)
	}
	if len(p.key) > 0 {
		now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, p.key)
		mac.Write([]byte(id + "." + now + "."))
		mac.Write(body)
		request.Header.Set("Webhook-Id", id)
		request.Header.Set("Webhook-Timestamp", now)
		request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	response, err := p.client.Do(request)
	if err != nil {
		return 0, explain(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	return retryAfter(response.Header.Get("Retry-After")), judge(response.StatusCode)
}

func judge(status int) error {
	failure := fault.New(fault.BadParameter, "the receiver answered %d %s", status, http.StatusText(status))
	switch {
	case status/100 == 2:
		return nil
	case status/100 == 3:
		failure.Hint = "redirects are not followed: give the final URL"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		failure.Code = fault.BadAuthorization
	case status == http.StatusRequestEntityTooLarge:
		failure.Hint = "set a smaller batch_rows"
	case status >= 500, slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests}, status):
		failure.Code = fault.ConnectionFailure
	}
	return failure
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, mostRetryAfter)
	} else if date, err := http.ParseTime(header); err == nil {
		return min(time.Until(date), mostRetryAfter)
	}
	return 0
}

// explain keeps to the errors that quote neither the URL nor what the other side sent.
func explain(err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	} else if errors.Is(err, context.Canceled) {
		return context.Canceled
	} else if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.New(fault.BadAuthorization, "%v", cause)
	} else if cause, ok := errors.AsType[*net.OpError](err); ok {
		return fault.New(fault.ConnectionFailure, "%v", cause)
	} else if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
		return fault.New(fault.ConnectionFailure, "the receiver did not answer in time")
	}
	return fault.New(fault.ConnectionFailure, "the receiver gave no proper HTTP answer")
}

var (
	// otherMetadata has the metadata services that are not link-local: those of AWS and
	// Google over IPv6, and Alibaba's.
	otherMetadata = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("100.100.100.200")}
	nat64         = netip.MustParsePrefix("64:ff9b::/96")
)

// refuseLinkLocal is given each address after its name is resolved, so no name can get round it.
func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	ip := target.Addr().WithZone("").Unmap()
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	if ip.IsLinkLocalUnicast() || slices.Contains(otherMetadata, ip) {
		return fault.New(fault.Denied, "%s is a link-local or cloud metadata address", ip).WithHint("if that is meant, set allow_link_local = true")
	}
	return err
}
