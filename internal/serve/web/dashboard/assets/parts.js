// The pieces that the pages share.

import { span } from "./api.js";
import { h, svg } from "./dom.js";
import { duration, instant } from "./format.js";

/** @import { Column, Failure, Relation, Row } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @param {string} name */
export const href = (name) => `#/relation/${encodeURIComponent(name)}`;

/** @param {string} name */
export const link = (name) => h("a", { href: href(name) }, name);

/** @param {string} title @param {Child} aside @param {Child[]} body */
export const card = (title, aside, ...body) =>
  h("section", { class: "card" }, h("header", {}, h("h2", {}, title), h("div", { class: "aside" }, aside)), body);

/** @param {Child[]} text */
export const note = (...text) => h("p", { class: "note" }, text);

export const none = () => h("span", { class: "muted" }, "–");

/** @param {string} label @param {Child} value @param {Child} [below] */
export const tile = (label, value, below) =>
  h("div", { class: "tile" }, h("span", { class: "muted" }, label), h("strong", {}, value), h("small", { class: "muted" }, below));

/** @param {string} text @param {"good" | "warn" | "bad" | ""} tone */
export const chip = (text, tone = "") => h("span", { class: `chip ${tone}` }, text);

/** @param {number[]} rates */
export function sparkline(rates) {
  const top = Math.max(...rates, 1e-9), first = span(rates) - rates.length;
  const line = rates.map((rate, i) => `${i ? "L" : "M"}${first + i + 1} ${(23 - (20 * rate) / top).toFixed(1)}`).join("");
  return svg("svg", { class: "spark", viewBox: `0 0 ${span(rates)} 24`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "area", d: line && `${line}V24H${first + 1}Z` }), svg("path", { d: line }));
}

/**
 * @template T
 * @param {string} label
 * @param {T[]} rows
 * @param {[title: string, cell: (row: T) => Child, style?: string][]} columns
 */
export const table = (label, rows, columns) =>
  h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, , style]) => h("th", { scope: "col", class: style }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, columns.map(([, cell, style]) => h("td", { class: style }, cell(row))))))));

const numeric = /^(smallint|integer|bigint|real|double|numeric)/i;

/** @param {string} label @param {Column[]} columns @param {Row[]} rows @param {(text: string, column: Column) => Child} spell */
export const grid = (label, columns, rows, spell = (text) => text) =>
  table(label, rows, columns.map((column, i) => [
    column.name,
    (row) => (row[i] === null ? h("i", { class: "muted" }, "NULL") : spell(row[i], column)),
    numeric.test(column.type) ? "number" : "text",
  ]));

/** @param {Failure} error @param {Child} [place] */
export const problem = (error, place) =>
  h("div", { class: "problem", role: "alert" },
    h("p", {}, error.code && h("code", {}, error.code), error.message), place, error.hint && h("p", { class: "muted" }, `Hint: ${error.hint}`));

/** @param {Relation} r @param {number} now */
export const lag = (r, now) =>
  r.watermark === undefined ? none() : h("span", { title: `Watermark at ${instant(r.watermark)} UTC` }, duration(now - r.watermark));

/** @param {number | undefined} at @param {number} now */
export const when = (at, now) =>
  at === undefined ? none() : [at > now ? `in ${duration(at - now)}` : `${duration(now - at)} ago`, h("span", { class: "muted wide" }, ` · ${instant(at)}`)];
