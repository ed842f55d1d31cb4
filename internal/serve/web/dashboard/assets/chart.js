// A line chart over time, drawn by uPlot.

import { exact, instant, millisOf, short } from "./format.js";

/** @import { Row } from "./api.js" */

/** @param {string} name */
const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @type {typeof import("uplot")} */
const uPlot = Reflect.get(window, "uPlot");

const font = "12px system-ui, sans-serif", height = 250;

export class Chart {
  /** Windows that it has not closed are shaded, as they are still filling. @type {number | undefined} */
  watermark;
  /** @type {import("uplot") | undefined} */
  #plot;
  /** @type {string[]} */
  #labels = [];
  /** The exact values, for the legend. @type {(string | null)[][]} */
  #texts = [];
  #step = Infinity;

  /** @param {HTMLElement} element @param {AbortSignal} signal */
  constructor(element, signal) {
    this.element = element;
    const resized = new ResizeObserver(() => this.#plot?.setSize({ width: element.clientWidth, height }));
    resized.observe(element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#plot && this.#draw(this.#plot.data), { signal });
    signal.addEventListener("abort", () => {
      resized.disconnect();
      this.#plot?.destroy();
    });
  }

  /** @param {string[]} labels @param {Row[]} points Series number, time and value. @param {number} step @param {number} windows */
  show(labels, points, step, windows) {
    const all = [...new Set(points.map(([, time]) => millisOf(time)))].filter(Number.isFinite).sort((a, b) => a - b);
    const times = all.filter((time) => time > all[all.length - 1] - windows * step);
    const index = new Map(times.map((time, i) => [time, i]));
    this.#step = step;
    this.#texts = labels.map(() => times.map(() => null));
    for (const [series, time, value] of points) {
      const i = index.get(millisOf(time));
      if (i !== undefined) this.#texts[Number(series)][i] = value;
    }
    /** @type {import("uplot").AlignedData} */
    const data = [times, ...this.#texts.map((texts) => texts.map((text) => (text !== null && Number.isFinite(+text) ? +text : null)))];
    if (JSON.stringify(labels) === JSON.stringify(this.#labels)) return this.#plot?.setData(data);
    this.#labels = labels;
    this.#draw(data);
  }

  /** @param {import("uplot").AlignedData} data */
  #draw(data) {
    this.#plot?.destroy();
    this.#plot = undefined;
    if (this.#labels.length === 0) return;
    const axis = { font, stroke: color("muted"), ticks: { show: false }, grid: { stroke: color("line"), width: 1 } };
    this.#plot = new uPlot({
      width: this.element.clientWidth,
      height,
      ms: 1,
      tzDate: (time) => uPlot.tzDate(new Date(time), "UTC"),
      padding: [14, 28, 0, 0],
      cursor: { y: false, drag: { x: false }, focus: { prox: 16 } },
      scales: {
        x: { range: (_, min, max) => (min === max ? [min - 6e4, max + 6e4] : [min, max]) },
        y: { range: (_, min, max) => uPlot.rangeNum(Math.min(0, min), Math.max(0, max), 0.1, true) },
      },
      axes: [
        { ...axis, grid: { show: false }, size: 28, space: 72, values: (_, ticks, _axis, _space, step) => ticks.map((time) => tick(time, step)) },
        { ...axis, size: 52, space: 44, values: (_, ticks) => ticks.map(short) },
      ],
      series: [
        { label: "", value: (u, _, __, i) => instant(u.data[0].at(i ?? -1) ?? 0) },
        ...this.#labels.map(/** @returns {import("uplot").Series} */ (label, n) => ({
          label: label.length > 48 ? `${label.slice(0, 47)}…` : label,
          stroke: color(`series-${n}`),
          fill: this.#labels.length === 1 ? `${color("series-0")}22` : undefined,
          width: 1.75,
          points: { size: 4, space: 30, filter: alone, fill: color(`series-${n}`) },
          value: (_u, _value, _series, i) => exact(this.#texts[n]?.at(i ?? -1) ?? "–"),
        })),
      ],
      hooks: { drawClear: [(u) => this.#shadeOpen(u)] },
    }, data, this.element);
  }

  /** @param {import("uplot")} u */
  #shadeOpen(u) {
    const times = u.data[0], open = times.findIndex((time) => time + this.#step > (this.watermark ?? Infinity));
    if (open < 1) return;
    const { ctx, bbox } = u, left = u.valToPos(times[open - 1], "x", true);
    ctx.save();
    ctx.fillStyle = `${color("muted")}1c`;
    ctx.fillRect(left, bbox.top, bbox.left + bbox.width - left, bbox.height);
    ctx.fillStyle = color("muted");
    ctx.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
    ctx.textAlign = "right";
    ctx.textBaseline = "bottom";
    ctx.fillText("still open", bbox.left + bbox.width, bbox.top + devicePixelRatio);
    ctx.restore();
  }
}

/**
 * Where points are too dense to draw, keeps those that no line touches.
 * @param {import("uplot")} u @param {number} series @param {boolean} all
 */
function alone(u, series, all) {
  const values = [...u.data[series]];
  return all ? null : values.flatMap((value, i) => (value !== null && (values[i - 1] ?? values[i + 1] ?? null) === null ? [i] : []));
}

/** Spells as much of a time as tells it from the next tick. @param {number} time @param {number} step */
function tick(time, step) {
  const [day, clock] = instant(time).split(" ");
  if (step >= 864e5 || clock === "00:00:00") return day;
  return step < 6e4 ? clock : clock.slice(0, 5);
}
