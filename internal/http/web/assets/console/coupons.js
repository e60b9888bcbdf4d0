// The list of coupons.

import { h, icon } from "../lib/dom.js";
import { dateTime, lastDay, number } from "../lib/format.js";
import { query } from "../lib/http.js";
import { badge, empty } from "../lib/widgets.js";
import { may } from "./api.js";
import { couponLink, page } from "./layout.js";
import { column, list, numeric } from "./table.js";

export function stateBadge({ state, paused, stock, archived_at }) {
  if (archived_at) return badge("archived");
  if (paused && state === "upcoming") return badge("paused");
  if (state === "sold_out" && !stock.available && !stock.claimed) return badge("offline", stock.total ? "No stock online" : "No stock");
  return badge(state);
}

export function schedule({ state, paused, starts_at, next_round_at, ends_at, valid_until, archived_at }) {
  const [end] = [ends_at, valid_until].filter(Boolean).sort((a, b) => new Date(a) - new Date(b));
  if (archived_at) return `Archived ${dateTime(archived_at)}`;
  const opening = state === "upcoming" && dateTime(next_round_at ?? starts_at);
  if (opening) return paused ? `Will not open ${opening} unless it is resumed` : `Opens ${opening}`;
  if (!end) return "No end date";
  return `${state === "ended" ? "Ended" : "Ends"} ${end === valid_until ? lastDay(end) : dateTime(end)}`;
}

function claimed({ claimed, total }) {
  if (!total) return h("span.muted", "No stock yet");
  return h("div", `${number(claimed)} of ${number(total)}`, h("progress", { value: claimed, max: total, "aria-hidden": "true" }));
}

const columns = [
  column("Coupon", (c) => h("div", couponLink(c.id, c.name), h("small", c.id))),
  column("State", stateBadge),
  column("Claimed", (c) => claimed(c.stock)),
  numeric("Available", (c) => c.stock.available),
  column("Schedule", (c) => h("span.muted", schedule(c))),
];

export async function couponsPage() {
  const archived = new URLSearchParams(location.search).has("archived");
  const create = (label) => may("editor") && h("a.button.primary", { href: "/admin/new" }, icon("plus"), label);
  const none = archived
    ? empty("ticket", "Nothing is archived", "Archive a coupon when its sale is over. Its claims stay valid.")
    : empty("ticket", "No coupons yet", "A coupon is the offer that shoppers see. Create one, add its codes, and put them online.",
      create("Create the first coupon"));
  return page({ title: "Coupons", hint: "Every sale, and how much of it has gone.", actions: create("New coupon") },
    h("nav.tabs", { "aria-label": "Coupons" },
      h("a", { href: "/admin/coupons", "aria-current": !archived && "page" }, "Current"),
      h("a", { href: "/admin/coupons?archived", "aria-current": archived && "page" }, "Archived")),
    h("div.card", await list(query("/coupons", { archived }), columns, none)));
}
