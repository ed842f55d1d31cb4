// The SQL behind a view's chart and rows. Each read is bounded by a range of time,
// a key or a LIMIT, however large the view is.

import { query, quote } from "./api.js";
import { instant, millisOf } from "./format.js";

/** @import { Relation, Row } from "./api.js" */

/** How many rows are looked at to rank series, or rows. */
export const sampled = 100000;
const maxSeries = 6, maxPoints = 1500, maxRows = 20;

/** Reads one relation. */
export class Reader {
  /** The shortest time seen between one window and the next, in milliseconds. */
  step = Infinity;
  /** The latest time in the relation, or NaN. */
  newest = NaN;

  /** @param {Relation} r @param {AbortSignal} signal */
  constructor(r, signal) {
    this.relation = r;
    this.signal = signal;
    this.from = quote(r.name);
    this.time = quote(r.time ?? "");
    this.keys = (r.key ?? []).filter((name) => name !== r.time);
    this.isDate = r.columns.some(({ name, type }) => name === r.time && /^date/i.test(type));
  }

  /** @param {string} sql @param {Row} params */
  async rows(sql, params = []) {
    return (await query(sql, params, this.signal)).rows;
  }

  /** Spells a time for a parameter. @param {number} millis */
  bound(millis) {
    const text = instant(Math.min(Math.max(millis, Date.parse("0001-01-01")), Date.parse("9999-12-31T23:59:59Z")));
    return this.isDate ? text.slice(0, 10) : text;
  }

  /** @param {string | null} [before] */
  async latest(before) {
    const [[time]] = await this.rows(`SELECT max(${this.time}) FROM ${this.from}${before ? ` WHERE ${this.time} < $1` : ""}`, before ? [before] : []);
    return time;
  }

  /** Finds the newest time and the step. A stray row far in the future sets neither. */
  async locate() {
    const newest = (await this.latest(this.bound(Date.now() + 2 * 864e5))) ?? (await this.latest());
    this.newest = millisOf(newest);
    const gap = newest ? this.newest - millisOf(await this.latest(newest)) : NaN;
    if (gap >= 0) this.step = Math.max(1000, Math.min(this.step, gap));
  }

  /** The range of the latest windows, and of those that may yet come before the next locate. @param {number} windows */
  range(windows) {
    const step = Number.isFinite(this.step) ? this.step : 1000;
    return [this.bound(this.newest - (windows - 1) * step), this.bound(this.newest + windows * step + 6e4)];
  }

  /** The keys of the series with the most of a measure lately. @param {string} measure @returns {Promise<Row[]>} */
  async top(measure) {
    if (this.keys.length === 0) return [[]];
    const keys = this.keys.map(quote).join(", "), value = quote(measure);
    return this.rows(`SELECT ${keys} FROM (SELECT ${keys}, ${value} FROM ${this.from} WHERE ${this.time} BETWEEN $1 AND $2 LIMIT ${sampled}) AS recent
      GROUP BY ${keys} ORDER BY sum(abs(${value}::float8)) DESC NULLS LAST, ${keys} LIMIT ${maxSeries}`, this.range(30));
  }

  /** Rows of series number, time and value. @param {Row[]} series @param {string} measure @param {number} windows */
  async points(series, measure, windows) {
    /** @type {Row} */
    const params = this.range(windows);
    const reads = series.map((values, n) => {
      const equal = this.keys.map((key, i) => ` AND ${quote(key)} ${values[i] === null ? "IS NULL" : `= $${params.push(values[i])}`}`);
      return `(SELECT ${n}, ${this.time}, ${quote(measure)} FROM ${this.from}
        WHERE ${this.time} BETWEEN $1 AND $2${equal.join("")} ORDER BY 2 DESC LIMIT ${maxPoints})`;
    });
    const rows = reads.length ? await this.rows(reads.join(" UNION ALL "), params) : [];
    this.newest = Math.max(this.newest, ...rows.map(([, time]) => millisOf(time)));
    return rows;
  }

  /** The newest rows, and among those the ones with the most of a measure. @param {string} [measure] */
  async leading(measure) {
    const timed = !Number.isNaN(this.newest);
    const order = [timed && `${this.time} DESC`, measure && `${quote(measure)} DESC NULLS LAST`, ...this.keys.map(quote)].filter(Boolean);
    return this.rows(`SELECT * FROM (SELECT * FROM ${this.from} ${timed ? `WHERE ${this.time} BETWEEN $1 AND $2` : ""} LIMIT ${sampled}) AS recent
      ORDER BY ${order.join(", ") || 1} LIMIT ${maxRows}`, timed ? this.range(this.relation.key && this.keys.length ? 2 : maxRows) : []);
  }
}
