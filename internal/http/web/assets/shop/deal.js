// The card of one coupon.

import { fill, h, icon, update } from "../lib/dom.js";
import { count, countdown, number } from "../lib/format.js";
import { path } from "../lib/http.js";
import { stands } from "../lib/status.js";
import { badge, button, notice } from "../lib/widgets.js";
import { call, signedIn, user } from "./api.js";
import { claim } from "./claim.js";
import { crowdOf, enter, entryOf, entryOffer, place, waits, withdraw } from "./entry.js";
import { changed, serverNow, state } from "./state.js";

const closedLabels = { upcoming: "Not open yet", paused: "Paused", sold_out: "Sold out", ended: "Ended" };

// stateOf lets the clock open and end a sale, so that nobody waits for the next reading.
function stateOf(coupon) {
  if (coupon.ends_at && serverNow() >= Date.parse(coupon.ends_at)) return "ended";
  return ["upcoming", "sold_out"].includes(coupon.state) && serverNow() >= Date.parse(coupon.next_round_at ?? (coupon.state === "upcoming" && coupon.starts_at)) ? "open" : coupon.state;
}

function timer(coupon, now) {
  const [label, at] = now === "upcoming" ? ["Opens in", coupon.starts_at] : ["Ends in", now === "open" && coupon.ends_at];
  return at && [`${label} `, h("strong", countdown(Date.parse(at) - serverNow()))];
}

function supply(coupon, now) {
  if (now === "sold_out") return coupon.held > 0 && `${number(coupon.held)} unpaid, and may come back`;
  return now !== "ended" && [h("strong", number(coupon.remaining)), now === "upcoming" ? " to give away" : " left"];
}

function offer(coupon, now) {
  const mine = state.wallet.items.filter((c) => c.coupon_id === coupon.id && stands(c)).length;
  const drawn = coupon.allocation === "line" || coupon.allocation === "raffle";
  if (mine >= (drawn ? 1 : coupon.per_user_limit)) return { label: "In your wallet", closed: true };
  const entering = entryOffer(coupon, now);
  if (entering) return entering;
  if (now !== "open") return { label: closedLabels[now], closed: true };
  const verb = mine ? "Claim another" : "Claim";
  return { label: coupon.points_cost ? `${verb} for ${count(coupon.points_cost, "point")}` : verb };
}

const views = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    views.unobserve(target);
    call("POST", path`/v1/coupons/${target.dataset.coupon}/views`).catch(() => {}); // a lost view is no news to the shopper
  }
});

async function toggleWish(id) {
  const wished = state.wishes.has(id);
  await call(wished ? "DELETE" : "PUT", path`/v1/me/wishes/${id}`);
  state.wishes[wished ? "delete" : "add"](id);
  changed();
  return wished ? ["plain", "Taken off your list."] : ["good", "Saved. We will tell you when it opens."];
}

// deal returns the card, and the function that brings it up to date. note is a line from the list that it is in.
export function deal(id) {
  const [head, text, figures, result] = [h("div.row.spread"), h("div.text"), h("div.row.spread.muted"), h("div.live", { role: "status" })];
  const tell = (tone, words) => fill(result, words && notice(tone, words));
  const standing = h("div.live", { role: "status" });
  let act = claim;
  const members = (work) => () => {
    if (user && !signedIn.aborted) return work();
    tell("info", "Sign in first.");
    document.querySelector("#sign-in input")?.focus();
  };
  const claimButton = button("", members(() => act(id, tell)), ".primary");
  const leaveButton = button("Withdraw", members(() => withdraw(id, tell)));
  const wishButton = button("", members(async () => tell(...(await toggleWish(id)))));
  const view = h("li.card.deal", { "data-coupon": id }, head, text, figures, standing, result, h("div.row", claimButton, leaveButton, wishButton));
  views.observe(view);

  function draw(note) {
    const coupon = state.coupons.get(id);
    const [now, wished] = [stateOf(coupon), state.wishes.has(id)];
    const { label, closed, enters } = offer(coupon, now);
    const [tone, words] = place(coupon, now) ?? [];
    act = enters ? enter : claim;
    leaveButton.hidden = !waits(entryOf(id));
    update(standing, words && notice(tone, words));
    update(head, badge(now), h("small", note ?? (crowdOf(coupon) || now === "upcoming" && coupon.wishes > 0 && `Saved by ${count(coupon.wishes, "shopper")}`)));
    update(text, h("h2", coupon.name), h("p.muted", coupon.description));
    update(figures, h("span", supply(coupon, now)), h("span", { role: "timer" }, timer(coupon, now)));
    update(claimButton, label, h("span.visually-hidden", `: ${coupon.name}`));
    update(wishButton, icon("heart"), wished ? "Saved" : "Save");
    claimButton.ariaDisabled = closed ? "true" : null;
    Object.assign(wishButton, { ariaPressed: String(wished), hidden: now !== "upcoming" && !wished });
  }
  return { view, draw };
}
