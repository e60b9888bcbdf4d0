// The shopper's claims.

import { h, update } from "../lib/dom.js";
import { countdown } from "../lib/format.js";
import { factsOf, stands } from "../lib/status.js";
import { badge, card, copyable, empty, time } from "../lib/widgets.js";
import { endingOf } from "./claim.js";
import { changed, onChange, readCoupon, serverNow, state } from "./state.js";

const asked = new Set();

// nameOf asks once for a coupon that is not listed. An archived one goes by its id.
function nameOf(id) {
  if (!state.coupons.has(id) && !asked.has(id)) {
    asked.add(id);
    readCoupon(id).then(changed, () => {});
  }
  return state.coupons.get(id)?.name ?? id;
}

function detail(claim) {
  if (!stands(claim)) return h("p.muted", endingOf(claim));
  if (claim.status === "held") return h("p.muted", "Pay at the shop within ", h("strong", { role: "timer", "data-until": claim.expires_at }), ".");
  if (claim.status === "redeemed") return null;
  return claim.code ? copyable(claim.code) : claim.status === "confirmed" && h("p.muted", `Order number ${claim.id}`);
}

function entry(claim) {
  return h("li", h("div.heading", h("div", h("h3", nameOf(claim.coupon_id)), h("small", time(claim.claimed_at))), badge(claim.status, factsOf(claim.status)?.label)), detail(claim));
}

export function walletCard() {
  const body = h("div");
  const tick = () => {
    for (const timer of body.querySelectorAll("[data-until]")) {
      const left = Date.parse(timer.dataset.until) - serverNow();
      timer.textContent = Number.isFinite(left) ? countdown(left) : "the time allowed";
    }
  };
  onChange(() => {
    const { items } = state.wallet;
    update(body, items.length ? h("ul.entries", items.map(entry)) : empty("ticket", "Nothing here yet", "What you claim is kept here."));
    tick();
  });
  setInterval(tick, 1000);
  return card("Your wallet", null, body);
}
