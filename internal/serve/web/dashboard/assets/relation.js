// The page of one source, table or view.

import { poll, query, quote } from "./api.js";
import { h, patch } from "./dom.js";
import { current, exact, instant, short } from "./format.js";
import { heatMap } from "./heat.js";
import { card, chip, grid, lag, link, note, problem, sparkline, table, tile } from "./parts.js";
import { results } from "./results.js";

/** @import { Overview, Relation } from "./api.js" */
/** @import { Page } from "./app.js" */

/** @param {Relation} r @param {AbortSignal} signal @returns {Page} */
export function relationPage(r, signal) {
  const top = h("div", { class: "page" }), nodes = h("div"), element = h("div", { class: "page" }, top);
  const isView = r.kind === "materialized view";
  const shown = r.kind === "source" ? null : results(r, signal);
  const load = shown && card("Load per node", "Rows and partial results a second", nodes);
  element.append(...[
    shown?.chart ?? shown?.rows,
    h("div", { class: "pair" }, load, isView ? plan(r, signal) : columns(r), !shown && send(r)),
    shown?.chart && shown.rows,
    r.query && runs(r.query, signal),
  ].filter((part) => part instanceof Node));
  return {
    title: r.name,
    element,
    update(o) {
      const now = o.relations.find(({ name }) => name === r.name) ?? r;
      patch(top, heading(now, o), now.failure && problem(new Error(now.failure)), tiles(now, o));
      if (now.nodes) patch(nodes, heatMap(now.nodes));
      shown?.setWatermark(now.query ? undefined : now.watermark);
    },
  };
}

/** @param {Relation} r @param {Overview} o */
function heading(r, o) {
  const readers = o.relations.filter(({ input }) => input === r.name);
  return h("header", { class: "heading" }, h("h1", {}, r.name), chip(r.kind), h("p", { class: "muted" },
    r.input && h("span", {}, "reads ", link(r.input)),
    r.emit && h("span", {}, r.query ? `written by ${r.query}` : `emits ${r.emit}`),
    r.emit && h("span", {}, r.distribution ? `distributed by ${r.distribution.join(", ")}` : "on a single node"),
    readers.length > 0 && h("span", {}, "feeds ", readers.map(({ name }, i) => [i > 0 && ", ", link(name)]))));
}

/** @param {Relation} r @param {Overview} o */
const tiles = (r, { now }) => h("div", { class: "tiles" },
  tile("Rows a second", short(current(r.rates)), sparkline(r.rates)),
  tile(r.emit ? "Rows read" : "Rows written", short(Number(r.rows)), "since start-up"),
  !r.emit ? tile("Rejected rows", short(r.rejected), "listed in weir_rejected") : [
    tile("Watermark lag", lag(r, now), r.watermark === undefined ? "no watermark" : `${instant(r.watermark)} UTC`),
    tile("Late rows", short(r.late), `${exact(r.rejected)} rejected`),
  ]);

/** @param {Relation} r */
const columns = (r) => card("Columns", null, table("Columns", r.columns, [["Name", (c) => c.name], ["Type", (c) => h("code", {}, c.type)]]));

/** @param {Relation} r */
function send(r) {
  const url = `${location.origin}/ingest/${encodeURIComponent(r.name).replaceAll("'", "%27")}`;
  return card("Send rows", null, note("A source keeps no rows: read them in its views."),
    h("pre", { tabindex: 0 }, `curl '${url}' \\\n  -H 'Content-Type: text/csv' --data-binary @rows.csv`));
}

/** @param {Relation} r @param {AbortSignal} signal */
function plan(r, signal) {
  const body = h("div");
  query(`EXPLAIN MATERIALIZED VIEW ${quote(r.name)}`, [], signal).then(
    ({ rows }) => patch(body, h("ol", { class: "plan" }, rows.map(([line]) => {
      const [, step, rest] = /^\W*(\w*):?(.*)$/s.exec(line ?? "") ?? [];
      // Steps have capitals, and what is said about them does not.
      return h("li", { class: /^[A-Z]/.test(step) ? "step" : "remark" }, h("b", {}, step), rest);
    }))),
    (error) => patch(body, problem(error)));
  return card("Plan", "Rows flow upwards", body);
}

/** @param {string} id @param {AbortSignal} signal */
function runs(id, signal) {
  const body = h("div");
  poll(signal, async () => {
    const { columns = [], rows } = await query(`SELECT scheduled_at, range_start, range_end, rows_written, partial
      FROM weir_cq_runs WHERE cq_id = $1 ORDER BY scheduled_at DESC LIMIT 10`, [id], signal);
    patch(body, rows.length ? grid("Latest runs", columns, rows) : note("It has not run yet."));
  }, (error) => patch(body, problem(error)));
  return card("Latest runs", null, body);
}
