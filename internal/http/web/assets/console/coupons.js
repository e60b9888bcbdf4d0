// The list of coupons.

import { h, icon } from "../lib/dom.js";
import { dateTime, number } from "../lib/format.js";
import { query } from "../lib/http.js";
import { badge, empty } from "../lib/widgets.js";
import { may } from "./api.js";
import { couponLink, page } from "./layout.js";
import { column, list, numeric } from "./table.js";

export const stateBadge = (coupon) => badge(coupon.archived_at ? "archived" : coupon.state);

export function schedule({ state, starts_at, ends_at, archived_at }) {
  if (archived_at) return `Archived ${dateTime(archived_at)}`;
  if (state === "upcoming") return `Opens ${dateTime(starts_at)}`;
  if (!ends_at) return "No end date";
  return `${state === "ended" ? "Ended" : "Ends"} ${dateTime(ends_at)}`;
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
