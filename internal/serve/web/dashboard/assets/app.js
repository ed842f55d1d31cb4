// Shows the page that the address names, and keeps it up to date.

import { overview, poll } from "./api.js";
import { consolePage } from "./console.js";
import { h, patch } from "./dom.js";
import { example, overviewPage } from "./overview.js";
import { href, note, problem } from "./parts.js";
import { relationPage } from "./relation.js";

/** @import { Overview, Relation } from "./api.js" */
/** @typedef {{title: string, element: HTMLElement, update: (o: Overview) => void}} Page */

const [nav, main, status] = /** @type {HTMLElement[]} */ (["nav", "main", "#status"].map((selector) => document.querySelector(selector)));
const banner = h("div", { class: "banner" });
let visit = new AbortController();

/** @param {boolean} byUser */
function navigate(byUser) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, section, argument = ""] = location.hash.split("/");
  const name = section === "relation" ? (new URLSearchParams(`name=${argument}`).get("name") ?? "") : "";
  let life = new AbortController(), shape = "";
  /** @type {Page} */
  let page;
  poll(signal, async () => {
    const o = await overview(name, signal), r = o.relations.find((r) => r.name === name);
    // A relation's page is made anew if the relation is altered, dropped or created.
    const now = JSON.stringify([r?.kind, r?.columns, r?.key, r?.input, r?.query]);
    if (now !== shape) {
      life.abort();
      [life, shape] = [new AbortController(), now];
      const alive = AbortSignal.any([signal, life.signal]);
      if (section === "console") page = consolePage(o, argument === "example" ? example : undefined, alive);
      else if (name) page = r ? relationPage(r, alive) : missingPage(name);
      else page = overviewPage();
      document.title = `${page.title} · weir`;
      main.replaceChildren(banner, page.element);
      if (byUser) (main.querySelector("textarea") ?? main).focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    page.update(o);
    patch(nav, menu(o.relations, name ? href(name) : section === "console" ? "#/console" : "#/"));
    report(o.failure ? "Takes no writes" : "Live", o.failure);
  }, (error) => report("Disconnected", `The server does not answer, so what is shown may be stale: ${error.message}`));
}

/** @param {string} state @param {string} [failure] */
function report(state, failure) {
  status.className = failure ? "bad" : "good";
  patch(status, state);
  patch(banner, failure && problem(new Error(failure)));
  if (!banner.isConnected) main.prepend(banner);
}

/** @param {string} name @returns {Page} */
const missingPage = (name) => ({
  title: name,
  element: h("div", { class: "page" }, h("h1", {}, name), note("No source, table or view has this name.")),
  update() {},
});

/** @param {Relation[]} relations @param {string} here */
function menu(relations, here) {
  /** @param {string} to @param {string} text */
  const item = (to, text) => h("a", { href: to, title: text, "aria-current": to === here && "page" }, text);
  return [
    item("#/", "Overview"),
    item("#/console", "SQL console"),
    [["Sources", "source"], ["Tables", "table"], ["Views", "materialized view"]].map(([title, kind]) => {
      const items = relations.filter((r) => r.kind === kind).map(({ name }) => item(href(name), name));
      return items.length > 0 && h("div", { class: "group", role: "group", "aria-label": title }, h("span", {}, title), items);
    }),
  ];
}

addEventListener("hashchange", () => navigate(true));
navigate(false);
