// A view's results, kept fresh: a chart if it has a time and a measure, and its leading rows.

import { poll } from "./api.js";
import { Chart } from "./chart.js";
import { h, patch } from "./dom.js";
import { exact } from "./format.js";
import { card, grid, note, problem } from "./parts.js";
import { Reader, sampled } from "./reads.js";

/** @import { Relation, Row } from "./api.js" */

/** How many milliseconds a choice of series lasts, so that lines do not come and go. */
const rankEvery = 15000;

/** @param {string} label @param {[value: string, text: string][]} options */
const select = (label, options) => h("select", { "aria-label": label }, options.map(([value, text]) => h("option", { value }, text)));

/** @param {Relation} r @param {AbortSignal} signal */
export function results(r, signal) {
  const measures = r.columns.filter(({ name, number }) => number && r.key && !r.key.includes(name)).map(({ name }) => name);
  const charted = r.time !== undefined && r.key?.includes(r.time) && measures.length > 0;
  const measure = select("Measure", measures.map((name) => [name, name]));
  const windows = select("Range", ["60", "240", "1000"].map((n) => [n, `last ${n} windows`]));
  const plot = h("div", { class: "plot" }), caption = h("div"), body = h("div");
  const chart = charted ? new Chart(plot, signal) : null;

  let running = new AbortController();
  function start() {
    running.abort();
    running = new AbortController();
    const current = AbortSignal.any([signal, running.signal]), reader = new Reader(r, current);
    /** @type {Row[]} */
    let series = [];
    let rankAt = 0;
    poll(current, async () => {
      if (r.time && (!chart || performance.now() >= rankAt)) {
        await reader.locate();
        series = chart && !Number.isNaN(reader.newest) ? await reader.top(measure.value) : [];
        rankAt = Number.isFinite(reader.step) ? performance.now() + rankEvery : 0;
      }
      if (chart) {
        const labels = series.map((values) => values.map((value) => value ?? "NULL").join(", ") || measure.value);
        chart.show(labels, await reader.points(series, measure.value, Number(windows.value)), reader.step, Number(windows.value));
        patch(caption, series.length === 0 && note("No rows yet. They show here as they come."));
      }
      const rows = await reader.leading(measure.value);
      patch(body, rows.length === 0 ? note("No rows yet.") : grid("Rows", r.columns, rows, (text, { name }) => (measures.includes(name) ? exact(text) : text)));
    }, (error) => patch(chart ? caption : body, problem(error)));
  }
  measure.onchange = windows.onchange = start;
  start();

  const bound = `among up to ${exact(sampled)} rows`;
  const keys = r.key?.filter((name) => name !== r.time).join(", ");
  return {
    chart: chart && card("Results", [h("span", { class: "wide", title: `Ranked ${bound} of the last 30 windows` }, keys && `Top by ${keys} · `, "UTC"), measure, windows], caption, plot),
    rows: card(r.time ? "Latest rows" : "Rows", [h("span", {}, `Ranked ${bound}`), !chart && measures.length > 1 && measure], body),
    /** @param {number | undefined} at */
    setWatermark(at) {
      if (chart) chart.watermark = at;
    },
  };
}
