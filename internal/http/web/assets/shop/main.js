// Puts the shopper page together.

import { inkOn } from "../../../sdk/doorbuster.js";
import { fill, h, update } from "../lib/dom.js";
import { button, notice } from "../lib/widgets.js";
import { checkInCard } from "./checkin.js";
import { showDeals } from "./deals.js";
import { followMailLink } from "./guest.js";
import { inboxCard } from "./inbox.js";
import { client, forgetShopsToken, guest, guestToken, isMember, onChange, own, say, shopper, user } from "./state.js";
import { walletCard } from "./wallet.js";

const tickEvery = 250;
const [account, filters, deals, mine, signIn] = ["account", "filters", "deals", "mine", "sign-in"].map((id) => document.getElementById(id));
const { shop } = shopper;
let guestSeen = guestToken;

function dress() {
  const { style } = Object.assign(document.documentElement, { lang: shop.lang });
  document.title = `${say("page.title")} · ${shop.name}`;
  document.querySelectorAll("[data-say]").forEach((element) => fill(element, say(element.dataset.say)));
  document.getElementById("to-sign-in")?.setAttribute("href", shop.sign_in_url.replace("{return}", encodeURIComponent(location.href)));
  if (!shop.color) return;
  style.setProperty("--accent-solid", shop.color);
  style.setProperty("--on-accent", inkOn(shop.color));
  style.setProperty("--hero", shop.color);
}

// Signing out ends a guest's sign-in too, so that the next person at this browser is nobody.
function signOut() {
  forgetShopsToken();
  guestSeen = guest.token = "";
  location.reload();
}

function greet() {
  const points = h("small.points");
  const priced = () => [...shopper.coupons.values()].some((coupon) => coupon.points_cost > 0);
  onChange(() => update(points, own.points && (own.points.used || priced()) && say("points", { n: own.points.balance })));
  fill(account, h("p", h("strong", user), points), h("a.button.small.to-wallet", { href: "#mine" }, say("wallet.link")), button(say("sign_out"), signOut, ".small"));
}

// leave takes the shopper's things off the page once the API has refused their token.
function leave() {
  if (shopper.asGuest) guest.refused(guestToken);
  forgetShopsToken();
  guestSeen = guest.token;
  [shopper.claims, shopper.entries].forEach((things) => things.clear());
  fill(account);
  fill(mine, notice("warn", say("refusal.unauthenticated")), signIn);
}

// followSignIn starts the page afresh if a guest has signed in or out, here or in another tab. The shop's own token comes first.
function followSignIn() {
  if (!client.signedIn && account.firstChild) leave();
  if (!isMember() && guest.token !== guestSeen) {
    guestSeen = guest.token;
    location.reload();
  }
  // Where every deal admits guests, the page does not send people to a login that the shop may not have.
  const coupons = [...shopper.coupons.values()];
  const allForGuests = coupons.length > 0 ? coupons.every((coupon) => coupon.guests) : shopper.asGuest;
  signIn.hidden = isMember() || (allForGuests && (client.signedIn || !shop.sign_in_url));
}

dress();
showDeals(filters, deals);
followMailLink(filters);
if (client.signedIn) {
  greet();
  fill(mine, signIn, walletCard(), isMember() && [shop.check_in && checkInCard(), inboxCard()]);
  shopper.follow();
}
followSignIn();
onChange(followSignIn);
setInterval(() => shopper.changed(), tickEvery); // the clock changes what is true
