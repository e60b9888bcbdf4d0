// Signing a guest in: on a deal's card, or by the link in their mail.

import { fill, h } from "../lib/dom.js";
import { notice, toast } from "../lib/widgets.js";
import { action, forgetShopsToken, guest, mailLink, parameters, say, shopper } from "./state.js";

// open puts the form into place, until the guest has signed in or given up.
async function open(place, { coupon, link, closed }) {
  const close = () => {
    fill(place);
    closed();
    shopper.changed();
  };
  const form = await guest.form(shopper, { coupon, link, closed: close });
  if (!form) return toast(notice("bad", say("guest.failed")));
  fill(place, form);
  form.querySelector("input")?.focus();
  shopper.changed();
}

// invitation returns a card's button for guests, the place of its form, and the function that shows or hides them.
export function invitation(coupon) {
  const place = h("div");
  const button = action(say("guest.sign_in"), () => open(place, { coupon, closed: () => queueMicrotask(() => button.focus()) }), ".primary");
  function draw(invites) {
    button.hidden = !invites || Boolean(place.firstChild);
    place.hidden = !invites || !place.firstChild;
  }
  return { button, place: Object.assign(place, { hidden: true }), draw };
}

// followMailLink offers the sign-in that the page's address has brought, above the deals.
export function followMailLink(filters) {
  if (!mailLink || (shopper.asGuest && mailLink.email === guest.address)) return;
  const [place, before] = [h("div"), guest.token];
  const card = h("section.card.padded.stack", h("h2", say("guest.sign_in")), place);
  const closed = () => {
    card.remove();
    if (guest.token === before) return;
    forgetShopsToken(); // the shopper has just chosen who to be
    location.reload();
  };
  const show = () => open(place, { coupon: parameters.get("coupon") ?? "", link: mailLink, closed });
  fill(place, action(say("page.retry"), show)).hidden = true;
  filters.before(card);
  show().then(() => (place.hidden = false));
}
