// Spells numbers and times. All times are UTC.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const short = (n) => compact.format(n);

/** Groups a number's digits without reading it as a float. @param {string | number} text */
export const exact = (text) => String(text).replace(/^-?\d+/, (whole) => BigInt(whole).toLocaleString("en"));

/** @param {number[]} values */
export const sum = (values) => values.reduce((a, b) => a + b, 0);

/** The mean of the last few rates. @param {number[]} rates */
export const current = (rates) => sum(rates.slice(-5)) / (Math.min(rates.length, 5) || 1);

/** @type {[string, number][]} */
const units = [["y", 365.25 * 864e5], ["d", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3]];

/** @param {number} millis */
export function duration(millis) {
  const [unit, size] = units.find(([, size]) => Math.abs(millis) >= size) ?? ["ms", 1];
  const n = millis / size;
  return `${+n.toFixed(Math.abs(n) < 10 ? 1 : 0)} ${unit}`;
}

/** @param {number} millis */
export const instant = (millis) => new Date(millis).toISOString().replace("T", " ").replace(/\.\d+Z$/, "");

/** Reads a date or timestamp as the server spells it. It gives NaN for one that is BC. @param {string | null} text */
export const millisOf = (text) => Date.parse((text ?? "").replace(/ ([\d:.]+)(\+00)?$/, "T$1Z"));
