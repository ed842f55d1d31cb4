package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/encode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// keepAliveEvery is well within the time for which proxies keep a silent connection.
const keepAliveEvery = 15 * time.Second

// subscribe follows a view as server-sent events: each is named for its op, has its
// cursor as id, and its row as data.
func (s *server) subscribe(w http.ResponseWriter, r *http.Request, session *mview.Session) error {
	options, err := parameters(r, session, "cursor")
	if err != nil {
		return err
	}
	statement := "SUBSCRIBE TO " + quote(r.PathValue("view"), `"`)
	// A browser that reconnects keeps its URL, so the header is the newer.
	if cursor := cmp.Or(r.Header.Get("Last-Event-ID"), options.Get("cursor")); cursor != "" {
		statement += " FROM " + quote(cursor, "'")
	}
	ctx, end := context.WithCancel(r.Context())
	defer end()
	defer context.AfterFunc(s.serving, func() {
		end()
		// A reader that has stalled must not hold up the drain.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second))
	})()
	result, err := session.Query(ctx, statement)
	if cause, ok := errors.AsType[*fault.Error](err); ok {
		return cause.At(0) // the client wrote no SQL
	}
	if err != nil {
		return err
	}

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	out := &events{w: w, end: end}
	if out.send([]byte(keepAlive)) != nil || r.Method == http.MethodHead {
		return nil
	}
	var keeper sync.WaitGroup
	keeper.Go(func() { out.keepAlive(ctx, min(keepAliveEvery, s.policy.Limits.Stall)) })
	err = column.Each(result.Batches(), func(b *column.Batch) error { return out.sendChanges(result, b) })
	if err != nil && ctx.Err() == nil {
		_, f := s.describe(err)
		data, _ := json.Marshal(f) // strings and a number always can be
		_ = out.send(fmt.Appendf(nil, "event: failure\ndata: %s\n\n", data))
	}
	end()
	keeper.Wait()
	return nil
}

func quote(text, mark string) string { return mark + strings.ReplaceAll(text, mark, mark+mark) + mark }

const keepAlive = ":\n\n"

// events is a stream of them. It ends its subscription once a write fails.
type events struct {
	mu  sync.Mutex
	w   http.ResponseWriter
	end context.CancelFunc

	rows bytes.Buffer
	text []byte
}

func (e *events) send(text []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, err := e.w.Write(text)
	if err = cmp.Or(err, http.NewResponseController(e.w).Flush()); err != nil {
		e.end()
	}
	return err
}

func (e *events) keepAlive(ctx context.Context, every time.Duration) {
	for ticks := time.Tick(every); ; {
		select {
		case <-ticks:
			_ = e.send([]byte(keepAlive))
		case <-ctx.Done():
			return
		}
	}
}

// sendChanges relies on JSON to escape line breaks, so that a value cannot start an event.
func (e *events) sendChanges(result *mview.Result, b *column.Batch) error {
	e.rows.Reset()
	rows := &column.Batch{Rows: b.Rows, Columns: b.Columns[2:]}
	if err := encode.JSONLines(&e.rows, result.Schema[2:], rows.Stream(), encode.Options{Zone: result.Zone}); err != nil {
		return err
	}
	text, row := e.text[:0], 0
	for line := range bytes.Lines(e.rows.Bytes()) {
		op := b.Columns[0].Value(row).Text
		text = append(append(text, "event: "...), op...)
		if cursor := b.Columns[1].Value(row); !cursor.Null {
			text = append(append(text, "\nid: "...), cursor.Text...)
		}
		if text = append(text, "\ndata: "...); op == string(mview.Ready) {
			text = append(text, "{}\n\n"...)
		} else {
			text = append(append(text, line...), '\n')
		}
		row++
	}
	e.text = text
	return e.send(text)
}
