// The frame of a page, and the blocks that show figures.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { path, root } from "../lib/http.js";

export function page({ title, hint, crumb, actions }, ...body) {
  return h("div.page.stack",
    h("header.row.spread", h("div", crumb, h("h1", title), h("div.muted", hint)), actions),
    body);
}

export const backToCoupons = () => h("a.crumb", { href: "/admin/coupons" }, "← Coupons");

export const couponLink = (id, label = id) => id && h("a", { href: path`/admin/coupons/${id}` }, label);

export const stat = (label, value, hint) => h("div.card", h("dt", label), h("dd", h("strong", number(value)), hint && h("small", hint)));

// facts lists the labels that have a value.
export function facts(values) {
  return h("dl.facts", Object.entries(values).map(([label, value]) => value && h("div", h("dt", label), h("dd", value))));
}

export function navigate(url) {
  history.pushState(null, "", root + url);
  redraw();
}

export const redraw = () => dispatchEvent(new Event("redraw"));
