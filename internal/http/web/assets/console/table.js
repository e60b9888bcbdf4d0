// Tables, and lists that are read from the API a page at a time.

import { fill, h, update } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { poll } from "../lib/http.js";
import { button, explain, notice } from "../lib/widgets.js";
import { get, may } from "./api.js";

const [pageSize, mostLiveRows, readEvery, longestRest] = [50, 1000, 2000, 20e3];
const restFactor = 10; // a filter may read a whole ledger, so a list rests this many times as long as its last reading took

export const column = (title, cell) => ({ title, cell, style: "" });
export const numeric = (title, value) => ({ title, cell: (item) => number(value(item)), style: ".number" });
export const actions = (cell) => ({ title: "", cell: (item) => h("div.row", cell(item)), style: ".actions" });

// table skips a column that is false, so that one can depend on a condition.
export function table(columns, items) {
  const shown = columns.filter(Boolean);
  const heading = ({ title, style }) => h(`th${style}`, { scope: "col" }, title || h("span.visually-hidden", "Actions"));
  const cell = (item, { title, cell, style }) => h(`td${style}`, { "data-label": title }, cell(item));
  return h("div.scroller", h("table",
    h("thead", h("tr", shown.map(heading))),
    h("tbody", items.map((item) => h("tr", shown.map((c) => cell(item, c)))))));
}

// pages shows the rows that have been read from url, with a button for the next page.
function pages(url, columns, whenEmpty) {
  const view = h("div", { tabindex: -1 });
  const shown = { view, items: [], next: null, show, load };
  function show(items, next) {
    const sameIds = items.length === shown.items.length && items.every(({ id }, i) => id === shown.items[i].id);
    const sameRows = items.length > 0 && next === shown.next && sameIds;
    Object.assign(shown, { items, next });
    const rows = items.length ? table(columns, items) : whenEmpty;
    if (sameRows) return updateCells(view, rows);
    fill(view, rows, next && h("div.more", button("Show more", () => load(shown.next), ".small")));
  }
  async function load(cursor) {
    const earlier = shown.items;
    const found = await get(url, { limit: pageSize, cursor });
    show([...earlier, ...found.items], found.next);
    if (cursor) (view.querySelector(".more button") ?? view).focus({ preventScroll: true });
  }
  return shown;
}

// updateCells leaves alone what has not changed, so that no button is replaced under the pointer.
function updateCells(view, fresh) {
  const cells = fresh.querySelectorAll("td");
  view.querySelectorAll("td").forEach((cell, i) => update(cell, [...cells[i].childNodes]));
}

// list resolves to a table of the first page at url, with a button for the next.
export async function list(url, columns, whenEmpty) {
  const shown = pages(url, columns, whenEmpty);
  await shown.load();
  return shown.view;
}

// reread reads the rows that are shown again. Each answer with codes goes into the action log, so the fields named in secrets are
// kept from before, and read only when a row is new or has another status.
async function reread(url, { items }, secrets) {
  const limit = Math.max(pageSize, Math.ceil(items.length / pageSize) * pageSize);
  if (!secrets || !may("owner")) return get(url, { limit });
  const fresh = await get(url, { limit, codes: "false" });
  const earlier = new Map(items.map((item) => [item.id, item]));
  if (fresh.items.some(({ id, status }) => !earlier.has(id) || earlier.get(id).status !== status)) return get(url, { limit });
  for (const item of fresh.items) secrets.forEach((name) => (item[name] = earlier.get(item.id)[name]));
  return fresh;
}

// liveList is a list that keeps itself current until signal aborts. Its items need an id.
export async function liveList(url, columns, whenEmpty, { signal, secrets }) {
  const [shown, remark] = [pages(url, columns, whenEmpty), h("div.live", { role: "status" })];
  await shown.load();
  const say = (tone, text) => update(remark, h("div.padded", notice(tone, text)));
  let restUntil = 0;
  const refresh = async () => {
    const [start, before] = [performance.now(), shown.items];
    if (before.length > mostLiveRows) return say("info", "A list this long does not keep itself current. Reload the page, or filter the list.");
    if (start < restUntil) return;
    const { items, next } = await reread(url, shown, secrets);
    restUntil = start + Math.min(longestRest, restFactor * (performance.now() - start));
    if (shown.items === before && !shown.view.querySelector("[aria-busy=true]")) shown.show(items, next);
    update(remark);
  };
  poll(readEvery, signal, refresh, () => say("warn", "This list is out of date."));
  return h("div", shown.view, remark);
}

// refusedFilter takes the place of a list, so that the filters stay and can be put right.
export function refusedFilter(error) {
  if (error.status >= 500 || !error.status) throw error;
  return h("div.padded", explain(error));
}
