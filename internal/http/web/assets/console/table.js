// Tables, and lists that are read from the API a page at a time.

import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { button, explain } from "../lib/widgets.js";
import { get } from "./api.js";

const pageSize = 50;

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

// list resolves to a table of the first page at url, with a button for the next.
export async function list(url, columns, whenEmpty) {
  const view = h("div", { tabindex: -1 });
  const items = [];
  async function load(cursor) {
    const found = await get(url, { limit: pageSize, cursor });
    items.push(...found.items);
    const more = found.next && h("div.more", button("Show more", () => load(found.next), ".small"));
    fill(view, items.length ? table(columns, items) : whenEmpty, more);
    if (cursor) (view.querySelector(".more button") ?? view).focus({ preventScroll: true });
  }
  await load();
  return view;
}

// refusedFilter takes the place of a list, so that the filters stay and can be put right.
export function refusedFilter(error) {
  if (error.status >= 500 || !error.status) throw error;
  return h("div.padded", explain(error));
}
