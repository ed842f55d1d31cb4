// The SQL console.

import { query, quote } from "./api.js";
import { h, patch } from "./dom.js";
import { duration, exact } from "./format.js";
import { card, grid, note, problem } from "./parts.js";

/** @import { Failure, Overview, Result } from "./api.js" */
/** @import { Page } from "./app.js" */

const maxRows = 1000;

/** The text outlasts a visit to another page. */
let draft = "";

/** @param {Overview} o @param {string | undefined} text What to start with. It is not run. @param {AbortSignal} signal @returns {Page} */
export function consolePage(o, text, signal) {
  const readable = o.relations.find(({ kind }) => kind === "materialized view");
  const editor = h("textarea", { "aria-label": "SQL", rows: 10, spellcheck: "false", autocapitalize: "off", autofocus: true });
  const button = h("button", { class: "button" }, "Run"), output = h("div", { id: "output", "aria-live": "polite" });
  editor.value = draft = text ?? (draft || `SELECT * FROM ${readable ? quote(readable.name) : "weir_relations"} LIMIT 100;`);
  editor.oninput = () => (draft = editor.value);

  /** @type {AbortController | undefined} */
  let running;
  async function run() {
    const sql = editor.value, start = performance.now();
    running = new AbortController();
    button.textContent = "Cancel";
    try {
      patch(output, shown(await query(sql, [], AbortSignal.any([signal, running.signal]), maxRows), performance.now() - start));
    } catch (error) {
      const failure = /** @type {Failure} */ (error);
      patch(output, running.signal.aborted ? note("Cancelled. A write that had already committed stays.") : problem(failure, point(editor, sql, failure.position)));
    }
    running = undefined;
    button.textContent = "Run";
  }
  button.onclick = () => (running ? running.abort() : run());
  editor.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!running) run();
  };
  const element = h("div", { class: "page" }, h("h1", {}, "SQL console"),
    h("section", { class: "card editor" }, editor, h("footer", {}, h("span", { class: "muted" }, "Ctrl+Enter or ⌘+Enter runs it"), button)), output);
  return { title: "SQL console", element, update() {} };
}

/** @param {Result} result @param {number} millis */
function shown({ columns, rows, tag, notices = [], truncated }, millis) {
  const notes = notices.map((notice) => note(`Notice: ${notice}`));
  if (!columns) return card(tag || "Done", duration(millis), notes);
  const title = `${truncated ? "The first " : ""}${exact(rows.length)} ${rows.length === 1 ? "row" : "rows"}`;
  return card(title, duration(millis), notes, grid("Result", columns, rows));
}

/**
 * Selects the word at an error's position, and returns its line with the word marked.
 * @param {HTMLTextAreaElement} editor @param {string} sql @param {number} [position] In characters, from 1.
 */
function point(editor, sql, position) {
  if (!position) return null;
  const before = [...sql].slice(0, position - 1).join(""), lines = before.split("\n");
  const [, word = "", rest] = /^([\p{L}\p{N}_]+|"[^"\n]*"|'[^'\n]*'|.)?(.*)/u.exec(sql.slice(before.length)) ?? [];
  editor.focus();
  editor.setSelectionRange(before.length, before.length + word.length);
  return h("pre", {}, h("span", { class: "muted" }, `line ${lines.length}:  `), lines.at(-1)?.slice(-80), h("mark", {}, word || " "), rest.slice(0, 80));
}
