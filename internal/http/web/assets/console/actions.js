// The action log.

import { fill, h } from "../lib/dom.js";
import { empty, time } from "../lib/widgets.js";
import { mayEverywhere } from "./api.js";
import { exportLinks, userLink } from "./claims.js";
import { field, filtered, filters, inAddress, spanFields } from "./form.js";
import { couponLink, page } from "./layout.js";
import { column, list, refusedFilter } from "./table.js";

const columns = [
  column("When", (a) => time(a.at)),
  column("Who", (a) => a.actor),
  column("Action", (a) => h("code.chip", a.action)),
  column("Coupon", (a) => couponLink(a.coupon_id)),
  column("User", (a) => a.user_id && userLink(a.user_id)),
  column("Detail", (a) => a.detail),
];

const kinds = {
  "": "Anything", coupon: "Coupons", batch: "Batches", claim: "Claims", job: "Jobs for lists", codes: "Codes that were seen",
  ...(mayEverywhere("viewer") && { session: "Sign-ins", points: "Points", audience: "Audiences", webhook: "Webhooks", key: "Keys", user: "Users’ data" }),
};

export async function actionsPage() {
  const text = (name, label) => field(name, label, { value: inAddress(name) });
  const picks = filters(text("actor", "Who"), field("action", "What", { options: kinds, value: inAddress("action") }), text("coupon_id", "Coupon id"), text("user_id", "User"), spanFields());
  const none = location.search
    ? empty("search", "No action matches", "Loosen the filters to see more.")
    : empty("clock", "Nothing has been done yet", "Every change, export and look at a code appears here, with a name.");
  const exports = h("div.row", exportLinks(filtered("/actions", picks)));
  picks.addEventListener("input", () => fill(exports, exportLinks(filtered("/actions", picks))));
  return page({ title: "Action log", hint: "Who did what and who saw which codes, newest first.", actions: exports },
    h("div.card", picks, await list(filtered("/actions", picks), columns, none).catch(refusedFilter)));
}
