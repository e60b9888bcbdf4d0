// The card of one coupon, or of a choice among a group's coupons.

import { keepRoom } from "../../../sdk/doorbuster.js";
import { h, icon, update } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { badge, notice, toast } from "../lib/widgets.js";
import { choice } from "./choice.js";
import { invitation } from "./guest.js";
import { action, client, isMember, own, say, shopper } from "./state.js";
import { claimExtras } from "./wallet.js";

const views = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    views.unobserve(target);
    shopper.view(target.dataset.coupon);
  }
});

async function toggleWish(id) {
  const wished = own.wishes.has(id);
  await client.request(wished ? "DELETE" : "PUT", path`/v1/me/wishes/${id}`, { tries: 2 });
  own.keepWish(id, !wished);
  toast(say(wished ? "wish.removed" : "wish.added"));
}

function askToSignIn() {
  toast(notice("info", say(shopper.asGuest ? "guest.members_only" : "sign_in.first")));
  document.querySelector("#sign-in :is(#user, a)")?.focus();
}

// picture returns a deal's picture, and the function that sets its address. One that does not load takes no room.
function picture() {
  const image = h("img", { alt: "", hidden: true, referrerpolicy: "no-referrer", onerror: () => (image.hidden = true) });
  function draw(url) {
    if (url && url !== image.getAttribute("src")) Object.assign(image, { loading: "lazy", src: url, hidden: false });
    if (!url) Object.assign(image, { hidden: true }).removeAttribute("src");
  }
  return { image, draw };
}

function crowd({ entrants, wishes }, now) {
  if (entrants > 0) return say("entrants", { n: entrants });
  return now === "upcoming" && wishes > 0 && say("wish.count", { n: wishes });
}

// deal returns the card, and the function that brings it up to date. That takes the coupons that the card offers, each
// with its line from the list that it is in.
export function deal(id) {
  const [head, text, figures, extras] = [h("div.row.spread.head"), h("div.text"), keepRoom(h("div.figures.muted")), h("div.extras")];
  const message = h("div.live", { role: "status" });
  let offered; // what the button says that it does
  const main = h("button.primary", { type: "button", onclick: () => offered && (shopper.signedInFor(id) ? shopper.tap(id, offered) : askToSignIn()) });
  const leave = h("button", { type: "button", onclick: () => shopper.tap(id, "withdraw") });
  const wish = action("", () => (isMember() ? toggleWish(id) : askToSignIn()));
  const [photo, options] = [picture(), choice(id)];
  const quantity = h("select");
  const howMany = h("label.row", say("quantity"), quantity);
  let signIn = invitation(id);
  let savable = false; // once the button has been on show it stays, so that a tap on it cannot land on "Claim"
  // All that comes and goes is below the buttons, and leaves its room behind. So no button moves, on this card or on the next.
  const view = h("li.card.deal", { "data-coupon": id }, photo.image, head, text, options.view, figures, howMany, signIn.place,
    keepRoom(h("div.controls", signIn.button, h("div.row", main, wish), leave, message, extras)));
  views.observe(view);

  function choose(chosen) {
    const next = invitation(chosen);
    signIn.button.replaceWith(next.button);
    signIn.place.replaceWith(next.place);
    [id, signIn, view.dataset.coupon] = [chosen, next, chosen];
  }

  function draw(notes) {
    const chosen = options.offer([...notes.keys()]);
    if (chosen !== id) choose(chosen);
    const note = notes.get(id);
    const coupon = shopper.coupons.get(id);
    const [shown, wished] = [shopper.describeDeal(coupon), own.wishes.has(id)];
    offered = shown.action;
    howMany.hidden = !shopper.offerQuantity(quantity, id, shown);
    photo.draw(coupon.image_url);
    signIn.draw(shown.invites);
    main.hidden = shown.invites && Boolean(offered);
    update(head, badge(shown.state, shown.badge), h("small", note ?? crowd(coupon, shown.state)));
    update(text, h("h2", coupon.name), h("p.muted", coupon.description));
    update(figures, h("span", [shown.price, shown.supply].filter(Boolean).join(" · ")), h("span", { role: "timer" }, shown.timer));
    update(main, shown.button, h("span.visually-hidden", `: ${coupon.name}`)).ariaDisabled = offered ? null : "true";
    update(wish, icon("heart"), say(wished ? "wish.saved" : "wish.save"));
    update(message, signIn.place.hidden && shown.message && notice(shown.message.tone, shown.message.text));
    claimExtras(extras, shown.claim);
    savable ||= shown.state === "upcoming" || wished;
    Object.assign(update(leave, shown.withdraw), { hidden: !shown.mayWithdraw, ariaDisabled: shown.resting ? "true" : null });
    Object.assign(wish, { ariaPressed: String(wished), hidden: !savable || (!isMember() && Boolean(coupon.guests || shopper.asGuest)) });
  }
  return { view, draw };
}
