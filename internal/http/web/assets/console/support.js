// One claim with its history, and what support can do for a shopper.
import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { path, root } from "../lib/http.js";
import { badge, button, card, time, validUntil } from "../lib/widgets.js";
import { get, href, may, mayEverywhere, post, remove } from "./api.js";
import { claimBadge, claimLink, isAlias, userLink } from "./claims.js";
import { ask, askButton, field, fromLocal } from "./form.js";
import { couponLink, facts } from "./layout.js";
import { column, table } from "./table.js";

export const reasonField = () => field("reason", "Reason", { required: true, maxlength: 500, hint: "It goes into the action log, with your name." });

const given = (claim) => `${claim.user_id} has the new claim ${claim.id}. ${claim.status === "held" ? "It awaits payment." : "It is in their wallet."}`;

// A reserved claim is confirmed, but has remedies of its own.
const stateOf = (claim) => (claim.reserved_for ? "reserved" : claim.status);

const remedies = [
  { route: "release", from: ["reserved"], verb: "End the reservation", title: "End this reservation?", done: () => "The reservation is ended.",
    seen: (claim) => ({ order_ref: claim.reserved_for }), // another order may have reserved it since
    text: "Another order can then use the code. If the shopper is paying right now, their order may lose it." },
  { route: "extend", from: ["held", "confirmed", "reserved"], needs: "valid_until", verb: "Extend", title: "Let this code work for longer?", done: () => "The code works for longer.",
    fields: () => field("valid_until", "Valid until", { type: "datetime-local", required: true }),
    seen: (_claim, body) => ({ valid_until: fromLocal(body.valid_until) }),
    text: "Only this claim changes. A code that came with a last day of its own cannot go past that." },
  { route: "replace", from: ["held", "confirmed"], verb: "Replace", title: "Replace this claim?", done: given,
    text: "It is cancelled, and the user gets another unit at no further cost." },
  { route: "rollback", from: ["redeemed"], verb: "Roll back", title: "Roll the redemption back?", done: () => "The redemption is rolled back.",
    seen: (claim) => ({ order_ref: claim.redeemed_for }), // it may have been used for another order since
    text: "The code can then be used for another order. The order in your shop stays as it is." },
  { route: "cancel", from: ["pending", "held", "confirmed"], verb: "Cancel the claim", title: "Cancel this claim?", danger: true, done: () => "The claim is cancelled.",
    text: "Its code stops working for good, and any points are refunded.",
    ofOrder: (n) => ({ verb: "Cancel the order", title: `Cancel all ${n} claims of this order?`, done: () => "The order is cancelled.",
      text: "They were claimed together, and end together. Their codes stop working for good, and any points are refunded." }) },
];

function remedyButton(claim, usual) {
  const remedy = { ...usual, ...(claim.order_id && usual.ofOrder?.(claim.quantity)) };
  const act = async (body, once) => {
    const result = await post(`/claims/${claim.id}/${remedy.route}`, { ...body, ...remedy.seen?.(claim, body) }, once);
    if (result.id !== claim.id) history.pushState(null, "", root + path`/admin/find?user=${claim.user_id}`); // where both show
    return remedy.done(result);
  };
  return button(remedy.verb, () => ask({ ...remedy, fields: [remedy.fields?.(), reasonField()] }, act), remedy.danger ? ".small.danger" : ".small");
}

const eventColumns = [
  column("When", (e) => time(e.at)),
  column("What", (e) => h("div", h("strong", words(e.event)), e.until && h("small", "Until ", time(e.until)), e.other_claim_id && h("small", e.event === "replaced" ? "By " : "In place of ", claimLink(e.other_claim_id)))),
  column("By", (e) => (e.by === "service" ? "Your shop" : e.by)),
  column("Order", (e) => e.order_ref),
  column("Reason", (e) => e.reason && (e.by ? e.reason : words(e.reason))),
];

const refusals = { reserved: "an order has reserved it", held: "it is not paid yet", redeemed: "it has been used", confirmed: "it has expired", pending: "it is not recorded yet" };

const sharedRefusals = {
  limit_reached: "this user has used it as often as it allows", sold_out: "all its uses are taken", reserved: "an order of this user has reserved it",
  not_started: "its sale has not begun", paused: "its sale is paused", ended: "its sale is over", expired: "it has expired", not_found: "the code is no longer in use",
  cap_reached: "the shopper’s network address has had its share", not_eligible: "this user is not in its audience", insufficient_points: "this user has too few points",
};

const unanswered = ["unavailable", "overloaded", "rate_limited"];

// verdict is checkout's answer to this user, for a new order.
function verdict(claim) {
  const { redeemable, shared, refusal } = claim;
  if (refusal === "no_code") return badge("none", "No: counted stock has no code");
  if (redeemable) return badge("ok", shared ? "Yes: this user may use the shared code" : "Yes");
  if (!shared) return badge("failure", `No: ${refusals[stateOf(claim)] ?? `it is ${claim.status}`}`);
  if (unanswered.includes(refusal)) return badge("warning", "Checkout did not answer. Look it up again.");
  if (refusal === "invalid") return badge("warning", "That depends on the shopper’s network address");
  return badge("failure", `No: ${sharedRefusals[refusal] ?? words(refusal).toLowerCase()}`);
}

export function caseCard(claim, name) {
  const helps = ({ route, from, needs = "id" }) => from.includes(stateOf(claim)) && claim[needs] && !(route === "replace" && isAlias(claim.user_id));
  const buttons = may("support") && remedies.filter(helps).map((remedy) => remedyButton(claim, remedy));
  return card(`Claim ${claim.id}`, null, [
    facts({
      Coupon: couponLink(claim.coupon_id, name === claim.coupon_id ? name : `${name} (${claim.coupon_id})`),
      User: userLink(claim.user_id),
      Code: claim.code && h("code.chip", claim.code),
      Status: claimBadge(claim),
      Order: claim.order_id && h("span", `One of ${claim.quantity} units in order `, claimLink(claim.order_id)),
      "Reserved for": claim.reserved_for && h("span", `${claim.reserved_for}, until `, time(claim.reserved_until)),
      "To be paid by": claim.status === "held" && time(claim.expires_at),
      "Valid until": validUntil(claim.valid_until),
      Price: claim.points && count(claim.points, "point") || null,
      "Checkout would take it": verdict(claim),
    }),
    table(eventColumns, claim.history),
  ], h("div.row", buttons));
}

async function askToGrant(user) {
  const { items } = await get("/coupons", { limit: 1000 });
  const options = { "": "Choose one", ...Object.fromEntries(items.map((c) => [c.id, `${c.name} (${c.id}): ${c.stock.available} available`])) };
  const question = {
    title: `Give ${user} a coupon`, verb: "Give it", fields: [field("coupon", "Coupon", { options, required: true }), reasonField()],
    text: "It costs them no points. It works past their limit, and also while the sale is paused or over.",
  };
  ask(question, async ({ coupon, reason }, once) => given(await post(path`/coupons/${coupon}/grants`, { user_id: user, reason }, once)));
}

function askForPoints(user) {
  const amount = field("amount", "Points", { type: "number", min: -1e12, max: 1e12, required: true, hint: "Below zero to take points away." });
  ask({ title: `Change the points of ${user}`, verb: "Change", fields: [amount, reasonField()] }, async ({ amount, reason }, once) => {
    const { balance } = await post(path`/users/${user}/points`, { amount: Number(amount), reason }, once);
    return `The balance is now ${count(balance, "point")}.`;
  });
}

function eraseButton(user) {
  const text = "Their id goes from everything that is stored, for good, and with it their wallet and their points. Codes that they were given still work.";
  return askButton({ title: `Erase ${user}?`, text, verb: "Erase" }, (_none, once) => remove(path`/users/${user}`, once).then(() => "The user is erased."));
}

export const userButtons = (user) => may("support") && !isAlias(user) && h("div.row",
  button("Give a coupon", () => askToGrant(user), ".small"),
  mayEverywhere("support") && button("Change points", () => askForPoints(user), ".small"),
  mayEverywhere("support") && h("a.button.small", { href: href(path`/users/${user}/export`), download: "user.json" }, "Export their data"),
  mayEverywhere("owner") && eraseButton(user));
