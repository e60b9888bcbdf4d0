// The lists of coupons and of their groups.

import { h, icon } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { query } from "../lib/http.js";
import { badge, empty } from "../lib/widgets.js";
import { may } from "./api.js";
import { inAddress } from "./form.js";
import { couponLink, page } from "./layout.js";
import { nextUp } from "./outlook.js";
import { column, list, numeric } from "./table.js";

export function stateBadge({ state, paused, stock, archived_at, next_round_at }) {
  if (archived_at) return badge("archived");
  if (paused && state === "upcoming") return badge("paused");
  if (state === "sold_out" && !stock.available && !stock.claimed) return badge("offline", stock.total ? "No stock online" : "No stock");
  if (state === "sold_out" && stock.available > 0) return next_round_at ? badge("upcoming", "Between rounds") : badge(state, "Last round sold out");
  return badge(state);
}

export const groupLink = (name) => h("a", { href: query("/admin/coupons", { group: name }) }, name);

function claimed({ claimed, total }) {
  if (!total) return h("span.muted", "No stock yet");
  return h("div", `${number(claimed)} of ${number(total)}`, h("progress", { value: claimed, max: total, "aria-hidden": "true" }));
}

const columns = [
  column("Coupon", (c) => h("div", couponLink(c.id, c.name), h("small", c.id, c.group && ` · group ${c.group}`))),
  column("State", stateBadge),
  column("Claimed", (c) => claimed(c.stock)),
  numeric("Available", (c) => c.stock.available),
  column("Schedule", (c) => h("span.muted", nextUp(c))),
];

const groupColumns = [column("Group", (g) => groupLink(g.name)), numeric("Current coupons", (g) => g.current), numeric("Archived coupons", (g) => g.archived)];

const create = (label) => may("editor") && h("a.button.primary", { href: "/admin/new" }, icon("plus"), label);

// Each tab has its label and its list, by the word that the address has for it.
const tabs = {
  "": ["Current", () => list("/coupons", columns,
    empty("ticket", "No coupons yet", "A coupon is the offer that shoppers see. Create one, add its codes, and put them online.", create("Create the first coupon")))],
  archived: ["Archived", () => list("/coupons?archived=true", columns, empty("ticket", "Nothing is archived", "Archive a coupon when its sale is over. Its claims stay valid."))],
  groups: ["Groups", () => list("/groups", groupColumns, empty("ticket", "No groups yet", "Give some coupons the same group, and a shopper can have only one of them."))],
};

async function groupPage(group) {
  const members = async (title, archived) => [h("h2", title), h("div.card", await list(query("/coupons", { group, archived }), columns, h("p.padded.muted", "There are none.")))];
  const crumb = h("a.crumb", { href: "/admin/coupons?groups" }, "← Groups");
  return page({ title: `The group “${group}”`, hint: "A shopper can hold only one of these coupons. Claims of the archived ones count too.", crumb },
    await Promise.all([members("Current", false), members("Archived", true)]));
}

export async function couponsPage() {
  if (inAddress("group")) return groupPage(inAddress("group"));
  const current = Object.keys(tabs).find((name) => inAddress(name) !== null) ?? "";
  return page({ title: "Coupons", hint: "Every sale, and how much of it has gone.", actions: create("New coupon") },
    h("nav.tabs", { "aria-label": "Coupons" }, Object.entries(tabs).map(([name, [label]]) =>
      h("a", { href: `/admin/coupons${name && `?${name}`}`, "aria-current": name === current && "page" }, label))),
    h("div.card", await tabs[current][1]()));
}
