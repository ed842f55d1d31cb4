// The first page: everything in the database, and how fast it is going.

import { h, patch } from "./dom.js";
import { current, duration, exact, short, sum } from "./format.js";
import { card, chip, lag, link, none, note, sparkline, table, tile, when } from "./parts.js";

/** @import { Overview, Relation } from "./api.js" */
/** @import { Page } from "./app.js" */

export const example = `CREATE SOURCE orders (at TIMESTAMPTZ, customer TEXT, amount NUMERIC(12,2));

CREATE MATERIALIZED VIEW sales AS
  SELECT window_start, customer, sum(amount) AS total
  FROM TUMBLE(orders, at, INTERVAL '1 minute') GROUP BY 1, 2;

INSERT INTO orders VALUES (now() - INTERVAL '1 minute', 'ada', 19.99), (now(), 'ada', 42.50);

SELECT * FROM sales;`;

/** @returns {Page} */
export function overviewPage() {
  const element = h("div", { class: "page" });
  return { title: "Overview", element, update: (o) => patch(element, o.relations.length ? contents(o) : welcome()) };
}

const welcome = () => [
  h("h1", {}, "Nothing here yet"),
  card("1. Make a source, and a view on it", h("a", { class: "button", href: "#/console/example" }, "Open in the console"),
    note("A source takes in events. A view is a query on them that stays answered."), h("pre", { tabindex: 0 }, example)),
  card("2. Send it rows", null,
    note("POST JSON or CSV, or use INSERT and COPY from any PostgreSQL client."),
    h("pre", { tabindex: 0 }, `curl ${location.origin}/ingest/orders \\\n  --json '{"at": "${new Date().toISOString().slice(0, 16)}Z", "customer": "ada", "amount": 5}'`)),
  note("Or run ", h("code", {}, "weir demo --serve"), " to see this page with data flowing."),
];

/** @param {Overview} o */
function contents({ now, relations, commits, commitP99 }) {
  const inlets = relations.filter((r) => r.kind !== "materialized view");
  const views = relations.filter((r) => r.kind === "materialized view");
  const queries = views.filter((r) => r.query);
  const rates = commits.map((_, i) => sum(inlets.map((r) => r.rates[i])));
  /** @param {Relation} r */
  const readers = (r) => views.filter((view) => view.input === r.name).length;
  return [
    h("h1", {}, "Overview"),
    h("div", { class: "tiles" },
      tile("Rows a second", short(current(rates)), sparkline(rates)),
      tile("Commits a second", short(current(commits)), sparkline(commits)),
      tile("Commit time", commitP99 ? `< ${duration(commitP99 * 1000)}` : none(), "99 in 100, last 30 s"),
      tile("Rows written", short(sum(inlets.map((r) => Number(r.rows)))), "since start-up")),
    card("Sources and tables", null, table("Sources and tables", inlets, [
      ["Name", (r) => link(r.name)],
      ["Kind", (r) => r.kind, "wide"],
      ["State", (r) => state(r, readers(r))],
      ["Last 2 min", (r) => sparkline(r.rates), "wide"],
      ["Rows/s", (r) => short(current(r.rates)), "number"],
      ["Rows", (r) => exact(r.rows), "number wide"],
      ["Rejected", rejected, "number wide"],
    ])),
    card("Views", null, views.length === 0 ? note("None yet. Make one in the console with CREATE MATERIALIZED VIEW.") : table("Views", views, [
      ["Name", (r) => link(r.name)],
      ["Reads", (r) => r.input ?? none(), "wide"],
      ["Distributed by", (r) => r.distribution?.join(", ") ?? h("span", { class: "muted" }, "single node"), "wide"],
      ["Last 2 min", (r) => sparkline(r.rates), "wide"],
      ["Rows/s", (r) => short(current(r.rates)), "number"],
      ["Lag", (r) => lag(r, now), "number"],
      ["Late", (r) => short(r.late), "number"],
      ["Rejected", rejected, "number wide"],
    ])),
    queries.length > 0 && card("Continuous queries", h("span", { class: "wide" }, "Times are UTC"), table("Continuous queries", queries, [
      ["Id", (r) => r.query, "wide"],
      ["Writes", (r) => link(r.name)],
      ["State", (r) => (r.failure ? [chip("failed", "bad"), " ", r.failure] : now - (r.nextRun ?? now) > 5000 ? chip("behind", "warn") : chip("on time", "good"))],
      ["Last run", (r) => when(r.lastRun, now)],
      ["Next run", (r) => when(r.nextRun, now)],
    ])),
  ];
}

/** @param {Relation} r */
const rejected = (r) => (r.rejected ? chip(short(r.rejected), "warn") : "0");

/** The state of a source or a table. @param {Relation} r @param {number} readers */
function state(r, readers) {
  if (r.failure) return [chip("failed", "bad"), " ", r.failure];
  if (r.kind === "source" && readers === 0) return chip("no view reads it", "warn");
  return current(r.rates) > 0 ? chip("receiving", "good") : chip("idle");
}
