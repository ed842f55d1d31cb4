//go:build integration

package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/internal/serve/access"
)

// tab is a page in Chromium. It fails the test if the page throws, or asks for
// anything but the site.
type tab struct {
	*site
	ctx context.Context
}

func browse(s *site) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		s.Fatalf("%v: run .ci/install-debian", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	s.Cleanup(cancel)

	var mu sync.Mutex
	var faults []string
	requests := 0
	must(0, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if requests++; !strings.HasPrefix(strings.Replace(e.Request.URL, login+"@", "", 1), s.url+"/") {
				faults = append(faults, "a request for "+e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			faults = append(faults, string(must(json.Marshal(e.ExceptionDetails))))
		}
	}))
	s.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 || requests == 0 {
			s.Errorf("in %d requests: %q", requests, faults)
		}
	})
	return tab{s, ctx}
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, steps...); err != nil {
		t.Fatal(err)
	}
}

func (t tab) textOf(selector string) string {
	return must(chromedp.Run(t.ctx, chromedp.Evaluate[string](fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent).join("|")`, selector))))
}

// sees waits until the elements that a selector finds have some texts.
func (t tab) sees(selector string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		for deadline := time.Now().Add(time.Minute); !strings.Contains(t.textOf(selector), text); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("no %q in %s; the page says %s", text, selector, t.textOf("main"))
			}
		}
	}
}

// press uses a link or a button by keyboard.
func (t tab) press(selector string) {
	t.Helper()
	t.do(chromedp.Focus(selector), chromedp.KeyEvent(kb.Enter))
}

func (t tab) run(sql string) {
	t.Helper()
	t.do(chromedp.SetValue("textarea", sql))
	t.press(".editor button")
}

const login = "reader:read-secret"

func TestDashboardFromEmpty(t *testing.T) {
	b := browse(serve(t, openPolicy(nil), ""))
	b.do(chromedp.Navigate(b.url))
	b.sees("h1", "Nothing here yet")
	b.press("main a.button")
	b.sees("h1", "SQL console")
	b.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
	b.sees("#output td", "19.99", "42.50")

	b.run("SELECT 9007199254740993, 0.10000000000000000000001, NULL")
	b.sees("#output td", "9007199254740993|0.10000000000000000000001|NULL")
	b.run("SELECT '😀',\n  '😀', totl FROM sales")
	b.sees("#output", "42703", "line 2")
	if marked := b.textOf("mark"); marked != "totl" {
		t.Errorf("the error points at %q", marked)
	}

	b.press(`nav a[title="sales"]`)
	b.sees(".u-legend", "ada", "42.50")
	b.sees(".plan", "Aggregate")
	b.sees(".heat", "node 1", "%")
	b.exec("INSERT INTO orders VALUES (now(), 'ada', 1000)")
	b.sees(".u-legend", "1,042.50")
	b.exec("DROP MATERIALIZED VIEW sales")
	b.sees("main", "No source, table or view")
	b.stop()
	b.sees("#status", "Disconnected")
}

func TestDashboardShowsTextAsText(t *testing.T) {
	const name, key = `<img src=x onerror=alert(1)>"'/#%+&`, `<script>alert('key')</script>`
	b := browse(serve(t, must(access.NewPolicy("main-secret", "read-secret")), strings.NewReplacer(
		"NAME", `"`+strings.ReplaceAll(name, `"`, `""`)+`"`, "KEY", "'"+strings.ReplaceAll(key, "'", "''")+"'",
	).Replace(`
		CREATE TABLE events (at TIMESTAMP, "<b>""k" VARCHAR, n BIGINT);
		CREATE MATERIALIZED VIEW NAME AS SELECT window_start AS "<u>", "<b>""k", sum(n) AS "<i>" FROM TUMBLE(events, at, INTERVAL '1 hour') GROUP BY 1, 2;
		CREATE MATERIALIZED VIEW daily AS SELECT at::date AS day, count(*) FROM events GROUP BY 1;
		CREATE MATERIALIZED VIEW totals AS SELECT "<b>""k", sum(n) FROM events GROUP BY 1;
		CREATE CQ "<s>" RESAMPLE EVERY 1h BEGIN SELECT count(*) AS n INTO reports FROM events END;
		INSERT INTO events VALUES ('2024-03-01 10:00', KEY, 1), ('2024-03-01 11:00', KEY, 9007199254740993), ('2024-03-01 11:00', NULL, 7),
			('9999-01-01', 'stray', 1), ('2024-02-29', 'old', 1);`)))
	b.do(chromedp.Navigate(strings.Replace(b.url, "//", "//"+login+"@", 1)))
	visit := func(link, selector string, texts ...string) {
		t.Helper()
		b.press("nav " + link)
		b.sees(selector, texts...)
		if markup := b.textOf("body :is(script, u, s, img[onerror]), .problem"); markup != "" {
			t.Errorf("%s has %q", link, markup)
		}
	}
	visit(`a[href="#/"]`, "td", name, "<s>", "2024-03-01 13:00:00")
	visit(`a[title^="<img"]`, ".u-legend", key+"9,007,199,254,740,993", "NULL7")
	b.sees("h1, th, td", name, `<b>"k`, "<i>", key)
	visit(`a[title="daily"]`, ".u-legend", "2024-03-01", "count3")
	visit(`a[title="totals"]`, "td", key+"|9,007,199,254,740,994")
	visit(`a[title="reports"]`, "th", "scheduled_at")
	visit(`a[title="events"]`, "td", key)
	visit(`a[href="#/console"]`, "h1", "SQL console")
	b.run("DELETE FROM events")
	b.sees("#output", "25006")
}
