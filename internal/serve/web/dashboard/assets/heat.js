// The heat map: a row for each node, and a cell for each two seconds.

import { span } from "./api.js";
import { h, svg } from "./dom.js";
import { duration, short, sum } from "./format.js";

const cellSeconds = 2, shades = 12;

/** @param {number[][]} nodes Each node's rates, oldest first. */
export function heatMap(nodes) {
  const means = nodes.map(cellsOf), top = Math.max(...means.map((row) => Math.max(...row)));
  const totals = nodes.map(sum), total = sum(totals);
  const key = Array.from({ length: shades }, (_, i) => i + 1);
  return [
    h("div", { class: `heat ${nodes.length > 16 ? "dense" : ""}` },
      means.map((row, node) => [
        h("span", {}, `node ${node}`),
        strip(row.map((mean) => Math.ceil((shades * mean) / (top || 1)))),
        h("span", { class: "number", title: "Its share of the load" }, total ? `${Math.round((100 * totals[node]) / total)}%` : "–"),
      ]),
      h("span"),
      h("div", { class: "scale" }, h("span", {}, `${duration(1000 * span(nodes[0]))} ago`), h("span", { class: "key" }, "0", strip(key), short(top)), h("span", {}, "now"))),
    h("p", { class: "note" }, total
      ? `The busiest node took ${((Math.max(...totals) * nodes.length) / total).toFixed(2)} times an even share.`
      : "No rows have come lately."),
  ];
}

/** @param {number[]} rates */
function cellsOf(rates) {
  const cells = Math.ceil(span(rates) / cellSeconds), padded = [...Array(cells * cellSeconds - rates.length).fill(0), ...rates];
  return Array.from({ length: cells }, (_, i) => sum(padded.slice(i * cellSeconds, (i + 1) * cellSeconds)) / cellSeconds);
}

/** Draws one path for each shade, which keeps the page small with many nodes. @param {number[]} levels */
function strip(levels) {
  const paths = Array(shades + 1).fill("");
  levels.forEach((level, i) => (paths[Math.min(level, shades)] += `M${i} 0h.86v1h-.86Z`));
  return svg("svg", { viewBox: `0 0 ${levels.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    paths.map((d, level) => svg("path", { d, "fill-opacity": 0.06 + (0.94 * level) / shades })));
}
