// Looking up a user or a code.

import { fill, h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { path } from "../lib/http.js";
import { badge, card, empty, explain, time } from "../lib/widgets.js";
import { get, may, post } from "./api.js";
import { claimColumns } from "./claims.js";
import { field, form } from "./form.js";
import { couponLink, facts, navigate, page, warning } from "./layout.js";
import { column, list, numeric, table } from "./table.js";

const pointColumns = [
  column("When", (e) => time(e.created_at)),
  column("Kind", (e) => words(e.kind)),
  column("Reference", (e) => h("code", e.ref)),
  numeric("Points", (e) => e.amount),
];

async function userCards(user) {
  const url = path`/users/${user}`;
  const [claims, { balance }, history] = await Promise.all([
    list(`${url}/claims`, claimColumns("User"), empty("ticket", "No claims", "A user id must match exactly, capitals too.")),
    get(`${url}/points`, { limit: 1 }),
    list(`${url}/points`, pointColumns, null),
  ]);
  return [card(`Claims of ${user}`, "Newest first.", claims), card("Points", `The balance is ${count(balance, "point")}.`, history.hasChildNodes() && history)];
}

async function codeCards(code) {
  const found = await post("/codes/lookup", { code });
  return [
    card(found.code, null, facts({ Coupon: couponLink(found.coupon_id), Batch: h("span.row", found.batch_id, badge(found.online ? "online" : "offline")) })),
    found.set_aside && warning("This code is set aside. A shopper may have been shown it just before an outage took their claim."),
    card("Its claims", null, found.claims.length ? table(claimColumns("Code"), found.claims) : empty("ticket", "Unclaimed", found.set_aside ? "No claim has this code." : "Nobody has been given this code.")),
  ];
}

// A user is in the address, so that it can be linked to. A code never is.
export async function findPage() {
  const user = new URLSearchParams(location.search).get("user");
  const results = h("div.stack", { "aria-live": "polite" }, user
    ? await userCards(user).catch(explain)
    : h("div.card", empty("search", "Who or what are you looking for?", "See what a shopper holds, or what became of a code.")));
  return page({ title: "Find", hint: "Answer a shopper’s question, across all coupons." },
    h("div.columns",
      form(".card.padded.inline", (values) => navigate(path`/admin/find?user=${values.user}`),
        field("user", "User id", { value: user, required: true }), h("button", "Find the user")),
      may("editor") && form(".card.padded.inline", async ({ code }) => fill(results, await codeCards(code).catch(explain)),
        field("code", "Code", { required: true }), h("button", "Find the code"))),
    results);
}
