// The large answer, in a cashier's words. Only what the server has confirmed is green.

import { h } from "../lib/dom.js";
import { dateTime, lastDay } from "../lib/format.js";
import { sentence } from "../lib/widgets.js";
import { written } from "./amount.js";

const when = (before, time, write = dateTime) => (time ? ` ${before} ${write(time)}` : "");

const reasons = {
  not_found: () => "This code is not valid. Check it for typing mistakes.",
  already_redeemed: (v) => `It was already redeemed${when("on", v.redeemed_at)}.`,
  reserved: (v) => `Another order has reserved it${when("until", v.reserved_until)}.`,
  expired: (v) => `It has expired.${v.valid_until ? ` It was valid until ${lastDay(v.valid_until)}.` : ""}`,
  wrong_state: () => "It was cancelled.",
  ref_reused: () => "Its redemption has been undone since. Scan it again.",
  sold_out: () => "All its uses are gone.",
  limit_reached: () => "This customer has used it as often as it allows.",
  cap_reached: () => "It has been used as often as it allows from one place.",
  not_eligible: () => "It is not for this customer.",
  insufficient_points: () => "This customer has too few points for it.",
  not_started: () => "The offer has not begun yet.",
  paused: () => "The offer is paused.",
  ended: () => "The offer has ended.",
};

const why = ({ refusal, voucher }) => reasons[refusal.reason]?.(voucher ?? {}) ?? sentence(refusal.detail ?? "it cannot be used");
const paid = ({ takings }) => (takings?.currency ? ` The customer paid ${written(takings.amount, takings.currency)}.` : "");

// Each phase gives the look, the headline and a sentence.
const phases = {
  checking: () => ["plain", "Checking…"],
  unchecked: () => ["warn", "No answer", "The code could not be checked. Do not accept it yet."],
  nameless: (sale) => ["info", "Whose is it?", sale.user ? sentence(sale.refusal.detail) : "Many people share this code, and its uses are counted for each."],
  yes: () => ["good.brief", "Yes", "It can be used. Redeem it to use it up."],
  no: (sale) => ["bad.solid.brief", "No", why(sale)],
  again: (sale) => ["warn", "Just used here", `This till redeemed it${when("on", sale.voucher.redeemed_at)}. It cannot be used a second time.`],
  redeeming(sale, waiting) {
    if (sale.unwanted) return phases.undoing(sale, waiting);
    return waiting ? ["plain", "Redeeming…"] : ["warn", "Not known yet", "No answer came, so it may or may not be redeemed. Trying again cannot redeem it twice."];
  },
  undoing: (_, waiting) => (waiting ? ["plain", "Undoing…"] : ["warn", "Not known yet", "No answer came, so it may still be redeemed. Try again to undo that."]),
  redeemed: (sale) => (sale.refusal ? ["warn", "Not undone", sentence(sale.refusal.detail)] : ["good.solid", "Redeemed", `Give the customer the offer.${paid(sale)}`]),
  undone: (sale) => ["info", "Undone", sale.refusal ? "Another order has the code now." : "This till’s redemption no longer counts."],
};

export function verdict({ sale, waiting, signedOut }) {
  if (!sale) return h("div.verdict.plain", h("h2", "Ready"), h("p", "Scan a code, or type it."));
  const [look, headline, text] = signedOut ? ["warn", "Signed out", "Your session has ended. Sign in again to go on."] : phases[sale.phase](sale, waiting);
  const { coupon, valid_until: validUntil } = sale.voucher ?? {};
  return h(`div.verdict.${look}`,
    h("h2", headline),
    text && h("p", text),
    coupon && h("strong.offer", coupon.name),
    ["yes", "redeemed"].includes(sale.phase) && coupon.description && h("p.terms", coupon.description),
    sale.phase === "yes" && validUntil && h("p", `Valid until ${lastDay(validUntil)}`),
    h("code", sale.code),
    sale.user && h("p", `Customer: ${sale.user}`));
}
