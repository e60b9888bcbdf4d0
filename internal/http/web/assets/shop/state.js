// The shopper, as the client knows them.

import { Doorbuster, Guest, Shopper, payloadOf } from "../../../sdk/doorbuster.js";
import { root } from "../lib/http.js";
import { button, notice, toast } from "../lib/widgets.js";

const tokenKey = "doorbuster.token";

const fragment = () => new URLSearchParams(location.hash.slice(1));
const bringsSecret = () => fragment().get("token") || fragment().get("pin");

// The shop's login hands the token over as #token=…, and a guest's mail links to #guest=…&pin=….
// Both leave the address at once, so that they are in no bookmark and no shared link.
const given = fragment();
if (bringsSecret()) history.replaceState(null, "", location.pathname + location.search);
if (given.get("token")) sessionStorage.setItem(tokenKey, given.get("token"));
addEventListener("hashchange", () => bringsSecret() && location.reload());

export const mailLink = given.get("pin") && /^\S+@\S+$/.test(given.get("guest")) && { email: given.get("guest"), pin: given.get("pin") };
export const guest = new Guest(root);
export const forgetShopsToken = () => sessionStorage.removeItem(tokenKey);
const shopsToken = sessionStorage.getItem(tokenKey);
export const guestToken = shopsToken ? "" : guest.token;
const token = shopsToken ?? guestToken;

// user is for the greeting only. The server checks the token.
export const user = String(payloadOf(token).name ?? payloadOf(token).sub ?? "");
export const parameters = new URLSearchParams(location.search);
export const client = new Doorbuster({ url: root, token });
const shop = await client.shop(parameters.has("lang") ? [parameters.get("lang")] : undefined);
const named = new Set(parameters.getAll("coupon"));
export const shopper = new Shopper(client, shop, guestToken ? { named, asGuest: true } : { named, extras: ["points", "wishes", "inbox"] });

// A member has signed in at the shop. Only members have points, saved deals and an inbox.
export const isMember = () => client.signedIn && !shopper.asGuest;
export const { own } = shopper;
export const say = (key, values) => shopper.say(key, values);
export const onChange = (view) => shopper.addEventListener("change", view);

// Readings are not retried, since the next is soon due. look sends no token, so that a CDN may answer.
export const get = (url) => client.get(url, { tries: 1 });
export const look = (url) => client.get(url, { tries: 1, anonymous: true });

export const wordsFor = (refusal) => notice("bad", (!refusal.passing && say(`refusal.${refusal.reason}`)) || say("unreachable"));

// action is a button whose refusals are in the shopper's language.
export const action = (label, work, style) => button(label, work, style, (_, refusal) => toast(wordsFor(refusal)));

const asked = new Set();

// nameOf asks once for a coupon that is not listed.
export function nameOf(id) {
  if (!shopper.coupons.has(id) && !asked.has(id)) {
    asked.add(id);
    shopper.look(id).catch(() => setTimeout(() => asked.delete(id), 30000));
  }
  return shopper.coupons.get(id)?.name ?? id;
}
