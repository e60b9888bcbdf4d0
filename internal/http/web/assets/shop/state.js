// The shopper, as the client knows them.

import { Doorbuster, Shopper } from "../../../sdk/doorbuster.js";
import { root } from "../lib/http.js";
import { button, notice, toast } from "../lib/widgets.js";

const tokenKey = "doorbuster.token";

// The shop's login hands the token over as #token=…. It leaves the address at
// once, so that it is in no bookmark and no shared link.
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    sessionStorage.setItem(tokenKey, given);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return given;
}

// nameIn is for the greeting only. The server checks the token.
function nameIn(token) {
  try {
    const payload = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const { name, sub } = JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0))));
    return String(name ?? sub ?? "");
  } catch {
    return "";
  }
}

const token = takeToken() ?? sessionStorage.getItem(tokenKey);
addEventListener("hashchange", () => takeToken() && location.reload());

export const forgetToken = () => sessionStorage.removeItem(tokenKey);
export const user = token && nameIn(token);
export const parameters = new URLSearchParams(location.search);
export const client = new Doorbuster({ url: root, token });
const shop = await client.shop(parameters.has("lang") ? [parameters.get("lang")] : undefined);
export const shopper = new Shopper(client, shop, { extras: ["points", "wishes", "inbox"] });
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
