// Puts the shopper page together.

import { inkOn } from "../../../sdk/doorbuster.js";
import { fill, h, update } from "../lib/dom.js";
import { button, notice } from "../lib/widgets.js";
import { checkInCard } from "./checkin.js";
import { showDeals } from "./deals.js";
import { inboxCard } from "./inbox.js";
import { client, forgetToken, onChange, own, say, shopper, user } from "./state.js";
import { walletCard } from "./wallet.js";

const tickEvery = 250;
const [account, filters, deals, mine, signIn] = ["account", "filters", "deals", "mine", "sign-in"].map((id) => document.getElementById(id));
const { shop } = shopper;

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

function signOut() {
  forgetToken();
  location.reload();
}

function greet() {
  const points = h("small.points");
  const priced = () => [...shopper.coupons.values()].some((coupon) => coupon.points_cost > 0);
  onChange(() => update(points, own.points && (own.points.used || priced()) && say("points", { n: own.points.balance })));
  fill(account, h("p", h("strong", user), points), h("a.button.small.to-wallet", { href: "#mine" }, say("wallet.link")), button(say("sign_out"), signOut, ".small"));
}

function leaveIfSignedOut() {
  if (client.signedIn || !signIn.hidden) return;
  forgetToken();
  fill(account);
  fill(mine, notice("warn", say("refusal.unauthenticated")), signIn);
  signIn.hidden = false;
}

dress();
signIn.hidden = client.signedIn;
showDeals(filters, deals);
if (client.signedIn) {
  greet();
  fill(mine, signIn, walletCard(), shop.check_in && checkInCard(), inboxCard());
  onChange(leaveIfSignedOut);
  shopper.follow();
}
setInterval(() => shopper.changed(), tickEvery); // the clock changes what is true
