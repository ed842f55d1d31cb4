// The server's side of the page: the overview, and SQL.

/**
 * @typedef {{name: string, type: string, number?: boolean}} Column
 *
 * @typedef {object} Relation Times are in Unix milliseconds.
 * @property {string} name
 * @property {"source" | "table" | "materialized view"} kind
 * @property {Column[]} columns
 * @property {string} rows Since the server started.
 * @property {number[]} rates Rows a second, oldest first.
 * @property {string} [input]
 * @property {string[]} [key] The columns that pick out one row, if any do.
 * @property {string} [time]
 * @property {string[]} [distribution]
 * @property {string} [emit]
 * @property {number} [watermark]
 * @property {number} late
 * @property {number} rejected
 * @property {string} [query] The id of the continuous query that writes it.
 * @property {number} [lastRun]
 * @property {number} [nextRun]
 * @property {string} [failure]
 * @property {number[][]} [nodes] Each node's rates.
 *
 * @typedef {{now: number, failure?: string, commits: number[], commitP99?: number, relations: Relation[]}} Overview
 * @typedef {(string | null)[]} Row Values stay text, so that numbers stay exact.
 * @typedef {{columns?: Column[], rows: Row[], tag?: string, notices?: string[], truncated?: boolean}} Result
 * @typedef {Error & {code?: string, hint?: string, position?: number}} Failure
 */

/** How many seconds a drawing of some rates spans. It grows with the history. @param {number[]} rates */
export const span = (rates) => Math.max(20, rates.length);

/** @param {string} path @param {RequestInit} init */
async function call(path, init) {
  // The page's own address may hold a login, which fetch refuses.
  const response = await fetch(new URL(path, location.origin + location.pathname), init);
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(), body.error);
  return body;
}

/** @param {string} nodes The relation whose load per node is wanted. @param {AbortSignal} signal @returns {Promise<Overview>} */
export const overview = (nodes, signal) => call(`overview?nodes=${encodeURIComponent(nodes)}`, { signal });

/** @param {string} sql @param {Row} params @param {AbortSignal} signal @returns {Promise<Result>} */
export const query = (sql, params, signal, limit = 10000) =>
  call(`query?format=arrays&limit=${limit}`, {
    method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ sql, params }), signal,
  });

/** Quotes a name for SQL. @param {string} name */
export const quote = (name) => `"${name.replaceAll('"', '""')}"`;

/**
 * Runs work every second until the signal ends it. It rests while the tab is hidden,
 * and for longer after slow work, so that watching takes little from the server.
 * @param {AbortSignal} signal @param {() => Promise<void>} work @param {(error: Failure) => void} failed
 */
export async function poll(signal, work, failed) {
  while (!signal.aborted) {
    const start = performance.now();
    await work().catch((error) => signal.aborted || failed(error));
    const took = performance.now() - start;
    await new Promise((wake) => setTimeout(wake, Math.max(1000 - took, Math.min(5 * took, 60000))));
    await new Promise(requestAnimationFrame);
  }
}
