// How a coupon gets to shoppers: its link, the tag for the shop's own page, and a preview of that tag.

import { h, update } from "../lib/dom.js";
import { query, root } from "../lib/http.js";
import { card, copyable, notice, toast } from "../lib/widgets.js";
import { field } from "./form.js";

const { publicUrl, corsOrigins } = document.body.dataset;
const home = publicUrl || location.origin + root;
const origins = corsOrigins.toLowerCase().split(" ").filter(Boolean);
const setting = () => h("code", "DOORBUSTER_CORS_ORIGINS");

function tagFor({ id, guests }) {
  return `<script src="${home}/sdk/widget.js" async></script>\n<doorbuster-deal coupon="${id}"${guests ? "" : ' token-url="/my/token"'}></doorbuster-deal>`;
}

// originOf takes an address as people type it, with or without its scheme and its path.
function originOf(address) {
  try {
    return new URL(/^https?:\/\//i.test(address) ? address : `https://${address}`).origin;
  } catch {
    return "";
  }
}

// An allowed origin may have one *, which stands for any text.
function allows(allowed, origin) {
  const [start, end] = allowed.split("*");
  return end === undefined ? origin === start : origin.length >= start.length + end.length && origin.startsWith(start) && origin.endsWith(end);
}

// verdict says whether the tag will work on the pages of an origin, which may be "".
function verdict(origin) {
  if (origin.startsWith("https:") && home.startsWith("http:")) {
    return notice("warn", `The tag will not work on ${origin}: a page on https cannot load it from ${home}. Serve Doorbuster over https.`);
  }
  if (origin === originOf(home) || (origin && origins.some((allowed) => allows(allowed, origin)))) return notice("good", `The tag may be used on ${origin}.`);
  if (origin) return notice("warn", `The tag will not work on ${origin} yet. Add that address to `, setting(), ", and restart the API.");
  if (!origins.length) return notice("warn", "The tag will not work on your shop's pages yet, because ", setting(), " is empty. Set it to your shop's address, and restart the API.");
  return notice("info", "The tag works only on the sites in ", setting(), `: ${origins.join(", ")}.`);
}

function siteCheck({ use_url }) {
  const site = field("site", "Your shop's address", { value: use_url && originOf(use_url), placeholder: "https://shop.example", hint: "To check the tag against. It is not saved." });
  const answer = h("div", { role: "status" });
  const check = () => update(answer, verdict(originOf(site.querySelector("input").value.trim())));
  site.addEventListener("input", check);
  check();
  return [site, answer];
}

function whoMayClaim({ guests, claim_via }) {
  if (claim_via === "service") return notice("warn", "Only your backend may claim this coupon. Shoppers can look at it here, and nothing more.");
  return !guests && notice("warn", "Shoppers need a token from your shop's login, which the tag asks for at /my/token. If your shop has no such route, turn on “Guests may claim” under Settings.");
}

export function shareTab({ coupon, watch }) {
  import(`${location.origin}${root}/sdk/widget.js`).catch(() => toast(notice("bad", "The preview could not be loaded. Reload the page.")));
  const [who, tag] = [h("div.live"), h("div.tag")];
  watch((fresh) => {
    update(who, whoMayClaim(fresh));
    update(tag, copyable(tagFor(fresh)));
  });
  return h("div.stack", who,
    card("Link", "For a newsletter or a post. It needs no change to your shop.", h("div.padded", copyable(query(`${home}/shop`, { coupon: coupon.id })))),
    h("div.columns",
      card("Script tag", "Paste it into a page of your shop, where the deal should appear.", h("div.padded.stack", tag, siteCheck(coupon))),
      card("Preview", "The deal as a new visitor sees it now. Its buttons do nothing here.", h("div.padded", h("doorbuster-deal", { coupon: coupon.id, preview: true })))));
}
