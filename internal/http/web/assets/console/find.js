// Looking up a user, a code or an order.
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { path, root } from "../lib/http.js";
import { badge, card, empty, explain, notice, time } from "../lib/widgets.js";
import { get, may, mayEverywhere, post } from "./api.js";
import { claimColumns, claimLink } from "./claims.js";
import { entryColumns } from "./entries.js";
import { field, form, inAddress } from "./form.js";
import { onHealthy } from "./health.js";
import { couponLink, facts, page, redraw } from "./layout.js";
import { mailCard } from "./mails.js";
import { caseCard, userButtons } from "./support.js";
import { column, list, numeric, table } from "./table.js";

const byStaff = (m) => m.kind === "shop" && m.ref.startsWith("support:");
const movers = { shop: "Your shop", import: "An import", claim: "The user", refund: "Doorbuster", check_in: "The user" };
const causes = {
  shop: (m) => (byStaff(m) ? m.reason ?? h("span.muted", "No longer in the action log") : h("code", m.ref)),
  import: (m) => h("code", m.ref),
  claim: (m) => h("span", "Claim ", claimLink(m.ref)),
  refund: (m) => h("span", "Refund of claim ", claimLink(m.ref)),
  check_in: () => "Check-in",
};

const pointColumns = [
  column("When", (m) => time(m.created_at)),
  column("By", (m) => m.by ?? (byStaff(m) ? "Staff" : movers[m.kind])),
  column("Why", (m) => causes[m.kind](m)),
  numeric("Points", (m) => m.amount),
];

function userCard({ user_id: id, balance, audiences, erased }) {
  if (erased) return card("An erased user", id, h("p.padded", "Their id is gone for good. What had to stay is kept under this alias, which nobody can sign in with."));
  return card(`User ${id}`, null, balance !== undefined && facts({ Audiences: audiences.join(", ") || "None", Balance: count(balance, "point") }), userButtons(id));
}

const entriesCard = ({ entries }) => entries.length > 0 && card("Entries", "Newest first.", table([column("Coupon", (e) => couponLink(e.coupon_id)), ...entryColumns], entries));

async function olderCards({ user_id: id, more_claims: more }) {
  const url = path`/users/${id}`;
  const points = mayEverywhere("viewer") && await list(`${url}/points`, pointColumns, null);
  return [more && card(`All claims of ${id}`, "Newest first.", await list(`${url}/claims`, claimColumns("User"))), points && points.hasChildNodes() && card("Points", "Newest first.", points)];
}

function codeCards({ code, coupon_id: coupon, batch_id: batch, online, claims, set_aside: aside, expired }) {
  const unclaimed = !claims.length && (expired ? "No: it expired unclaimed" : "No: nobody has been given it");
  const shared = batch === "0";
  return [
    card(`Code ${code}`, null, facts({
      Coupon: couponLink(coupon),
      Batch: !shared && h("span.row", batch, badge(online ? "online" : "offline")),
      "Checkout would take it": shared ? "It is shared: look the user or the order up" : unclaimed && badge("failure", unclaimed),
    })),
    aside && notice("warn", "This code is set aside. A shopper may have seen it, although the ledger has no such claim."),
  ];
}

async function couponNames(claims) {
  const coupons = await Promise.all([...new Set(claims.map((claim) => claim.coupon_id))].map((id) => get(path`/coupons/${id}`)));
  return Object.fromEntries(coupons.map(({ id, name }) => [id, name]));
}

async function results(text, signal) {
  const { user, code, claims } = await post("/find", { text });
  const names = await couponNames(claims);
  const users = new Set([user, ...claims].filter(Boolean).map((found) => found.user_id));
  const mails = await Promise.all([...users].map((id) => mailCard(id, signal)));
  if (user || code || claims.length) return [user && userCard(user), code && codeCards(code), claims.map((claim) => caseCard(claim, names[claim.coupon_id])), user && entriesCard(user), mails, user && await olderCards(user)];
  const hint = `A user id or an order must match exactly, capitals too. ${may("support") ? "Only if you are sure that this is the id of a user who has nothing yet, give them something." : "Your key may not look codes up."}`;
  return h("div.card", empty("search", "Nothing was found", hint, userButtons(text.trim())));
}

// A user or a claim can be linked to. What is typed may be a code, and so stays out of the address.
export async function findPage({ signal }) {
  const text = history.state?.text ?? inAddress("user") ?? inAddress("claim");
  const search = (values) => {
    history.pushState(values, "", `${root}/admin/find`);
    redraw();
  };
  const box = form(".card.padded.inline", search, field("text", "User, code or order number", { value: text, required: true }), h("button.primary", "Look it up"));
  const failed = (error) => {
    if (error.passing) onHealthy(() => box.querySelector("input").value === text && redraw(), signal); // a redraw would drop what is being typed
    return explain(error);
  };
  return page({ title: "Find", hint: "Answer a shopper’s question, across all your coupons." },
    h("div", { role: "search" }, box),
    h("div.stack", { "aria-live": "polite" }, text
      ? await results(text, signal).catch(failed)
      : h("div.card", empty("search", "Who or what are you looking for?", "See what a shopper holds, or what became of a code."))));
}
