// A coupon's ledger, with its filters and exports.

import { fill, h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { path, query } from "../lib/http.js";
import { recordedStatuses } from "../lib/status.js";
import { badge, card, empty, time, validUntil } from "../lib/widgets.js";
import { href, may } from "./api.js";
import { field, filtered, filters, inAddress, spanFields } from "./form.js";
import { couponLink } from "./layout.js";
import { column, liveList, refusedFilter } from "./table.js";

const formats = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" };

export const exportLinks = (url) => [h("span.muted", "Export"), Object.entries(formats).map(([format, label]) =>
  h("a.button.small", { href: href(query(url, { format })), download: true }, label))];

// An erasure leaves an alias in the place of a user's id.
export const isAlias = (user) => /^erased:[0-9a-f]{24}$/.test(user);

export const userLink = (user) => h("a", { href: path`/admin/find?user=${user}` }, isAlias(user) ? `Erased user ${user.slice(7, 13)}` : user);

// filteredExports is exportLinks for what a form of filters shows, even before it is sent.
export function filteredExports(url, picks) {
  const links = h("div.row", exportLinks(filtered(url, picks)));
  picks.addEventListener("input", () => fill(links, exportLinks(filtered(url, picks))));
  return links;
}

export const claimLink = (id) => h("a", { href: path`/admin/find?claim=${id}` }, h("code", id));

const outdated = (c) => c.status === "confirmed" && new Date(c.valid_until) <= Date.now();

export const claimBadge = (c) => (outdated(c) ? badge("expired", "Code expired") : badge(c.status));

// claimColumns leaves out the column that a page has one value for.
export function claimColumns(without) {
  return [
    column("Claim", (c) => claimLink(c.id)),
    column("Coupon", (c) => couponLink(c.coupon_id)),
    column("User", (c) => userLink(c.user_id)),
    may("owner") && column("Code", (c) => c.code && h("div", h("code.chip", c.code), Object.entries(c.details ?? {}).map((cell) => h("small", cell.join(": "))))),
    column("Status", (c) => h("div", claimBadge(c), c.reason && h("small", words(c.reason)), c.redeemed_for && h("small", c.redeemed_for),
      c.status === "held" && h("small", "Until ", time(c.expires_at)))),
    column("Claimed", (c) => h("div", time(c.claimed_at), c.valid_until && h("small", "Valid until ", validUntil(c.valid_until)))),
  ].filter(({ title }) => title !== without);
}

export async function claimsTab({ url: couponURL, signal }) {
  const statuses = { "": "Any", ...Object.fromEntries(recordedStatuses.map((s) => [s, words(s)])) };
  const picks = filters(
    field("user_id", "User", { placeholder: "Anybody", value: inAddress("user_id") }),
    field("status", "Status", { options: statuses, value: inAddress("status") }),
    spanFields());
  const url = filtered(`${couponURL}/claims`, picks);
  const none = url.includes("?")
    ? empty("search", "No claim matches", "Loosen the filters to see more.")
    : empty("ticket", "No claims yet", "Each claim appears here a moment after a shopper makes it.");
  const results = await liveList(url, claimColumns("Coupon"), none, { signal, secrets: ["code", "details"] }).catch(refusedFilter);
  return card("Claims", "Oldest first. An export holds all that match the filters.", [picks, results], filteredExports(`${couponURL}/claims`, picks));
}
