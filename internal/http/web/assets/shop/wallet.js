// The shopper's claims.

import { qrOn } from "../../../sdk/doorbuster.js";
import { fill, h, update } from "../lib/dom.js";
import { button, card, copyable, empty, notice } from "../lib/widgets.js";
import { client, nameOf, onChange, say, shopper } from "./state.js";

// claimExtras fills place with what goes with a claim. The links stay while the countdown beside them runs.
export function claimExtras(place, claim) {
  if (!place.firstChild) fill(place, h("div"), h("a.button.primary", say("pay")), h("a.button.primary", say("use")));
  const [lines, pay, use] = place.children;
  const texts = claim ? [...claim.details.map((cell) => cell.join(": ")), ...claim.notes] : [];
  update(lines, texts.map((text) => h("p.muted", text)));
  for (const [link, url] of [[pay, claim?.payURL], [use, claim?.useURL]]) {
    if (url) link.href = url;
    link.hidden = !url;
  }
  lines.hidden = texts.length === 0;
  place.hidden = lines.hidden && use.hidden;
}

function entry() {
  const [heading, body, extras] = [h("div.heading"), h("div"), h("div.extras")];
  const qr = h("canvas.qr", { "aria-label": say("claim.qr") });
  const drawQR = qrOn(qr, client.url);
  function draw(claim) {
    const shown = shopper.describeClaim(claim);
    update(heading, h("div", h("h3", nameOf(claim.coupon_id)), h("small", shopper.date(claim.claimed_at))), h(`span.badge.${shown.tone}`, shown.label));
    update(body, shown.code ? copyable(shown.code, (key) => say(`page.${key}`)) : shown.tone === "warn" && h("p.muted", shown.text));
    drawQR(shown.code);
    claimExtras(extras, shown);
  }
  return { view: h("li", heading, body, qr, extras), draw };
}

// oncePerOrder leaves out the claims of an order that would look the same as another, since they have no code to show.
function oncePerOrder(claims) {
  const seen = new Set();
  return claims.filter(({ id, order_id, status, code }) => {
    const look = code || !order_id ? id : `${order_id} ${status}`;
    return !seen.has(look) && seen.add(look);
  });
}

export function walletCard() {
  const entries = new Map();
  const [list, word] = [h("ul.entries", { tabindex: 0, "aria-label": say("wallet.title") }), h("div")];
  const words = {
    loading: () => h("p.padded.muted", say("page.loading")),
    failed: () => h("div.padded.stack", notice("bad", say("wallet.failed")), button(say("page.retry"), () => shopper.refresh())),
    loaded: () => shopper.claims.size === 0 && empty("ticket", say("wallet.none")),
  };
  onChange(() => {
    const claims = [...shopper.claims.values()].sort((a, b) => Date.parse(b.claimed_at) - Date.parse(a.claimed_at));
    const views = oncePerOrder(claims).map((claim) => {
      if (!entries.has(claim.id)) entries.set(claim.id, entry());
      entries.get(claim.id).draw(claim);
      return entries.get(claim.id).view;
    });
    if (views.length !== list.children.length || views.some((view, index) => view !== list.children[index])) fill(list, views);
    list.hidden = views.length === 0;
    update(word, words[shopper.wallet]());
  });
  return card(say("wallet.title"), null, [word, list]);
}
