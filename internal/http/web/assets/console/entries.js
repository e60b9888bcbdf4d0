// The entrants of a line, a raffle or a waiting list: their progress, and the draw.

import { h, update } from "../lib/dom.js";
import { number, words } from "../lib/format.js";
import { path, poll, query, root, send } from "../lib/http.js";
import { badge, button, card, empty, time } from "../lib/widgets.js";
import { put } from "./api.js";
import { claimLink, filteredExports, userLink } from "./claims.js";
import { ask, field, filtered, filters, inAddress } from "./form.js";
import { facts, redraw, stat } from "./layout.js";
import { column, liveList, refusedFilter } from "./table.js";

const drawEvery = 2000;

const statuses = { "": "Everybody", won: "Winners", waiting: "Those who wait", lost: "Those who lost", skipped: "Those who were skipped", withdrawn: "Those who withdrew" };

export const entryColumns = [
  column("Status", (e) => h("div", badge(e.status), e.reason && h("small", words(e.reason)))),
  column("Position", (e) => e.position && number(e.position)),
  column("Claim", (e) => e.claim && h("div", claimLink(e.claim.id), h("small", words(e.claim.status)))),
  column("Entered", (e) => time(e.entered_at)),
];

function askForValue(url) {
  const question = {
    title: "Set the public value", verb: "Set it", fields: field("public_value", "Public value", { required: true }),
    text: "It can be set once. It binds you only if it comes from the source that this raffle names.",
  };
  ask(question, async (body, once) => {
    await put(`${url}/draw`, body, once);
    return "The public value is set.";
  });
}

async function drawCard({ coupon, url, editable, signal }) {
  const [body, actions] = [h("div.hashes"), h("div.row")];
  const drawURL = path`/v1/coupons/${coupon.id}/draw`;
  let awaited = false;
  const read = async () => {
    const { body: draw } = await send("GET", root + drawURL);
    if (awaited && draw.secret) return redraw(); // the entries have positions now
    awaited = !draw.secret;
    update(body, facts({
      Commitment: h("code", draw.commitment),
      "In the draw": draw.entries_digest ? h("a", { href: `${drawURL}/entries`, target: "_blank" }, number(draw.entries)) : `${number(draw.entries)} so far`,
      Digest: draw.entries_digest && h("code", draw.entries_digest),
      Frozen: draw.frozen_at && time(draw.frozen_at),
      "Source of the value": draw.public_value_source,
      "Public value": draw.public_value || draw.public_value_source && !draw.secret && "The draw waits for it",
      Secret: draw.secret ? h("code", draw.secret) : "Kept until the draw",
    }));
    const takesValue = editable && coupon.allocation === "raffle" && draw.entries_digest && !draw.secret && !draw.public_value;
    update(actions, takesValue && button("Set the public value", () => askForValue(url)));
  };
  await read();
  poll(drawEvery, signal, read);
  return card("The draw", `Anybody can check it: doorbuster draw verify ${coupon.id}`, body, actions);
}

async function entriesCard({ url: couponURL, signal }) {
  const picks = filters(
    field("search", "Search", { type: "search", placeholder: "Part of a user’s id", value: inAddress("search") }),
    field("status", "Show", { options: statuses, value: inAddress("status") }));
  const url = filtered(`${couponURL}/entries`, picks);
  const none = url.includes("?")
    ? empty("search", "No entry matches", "Loosen the filters to see more.")
    : empty("ticket", "No entries yet", "Shoppers appear here as they enter.");
  const columns = [column("User", (e) => userLink(e.user_id)), ...entryColumns];
  const results = await liveList(query(url, { codes: "false" }), columns, none, { signal }).catch(refusedFilter);
  return card("Entries", "In the order of arrival. An export holds all that match the filters.", [picks, results], filteredExports(`${couponURL}/entries`, picks));
}

export async function entriesTab(tab) {
  const stats = h("dl.stats");
  tab.watch(({ entrants, serving, stock }) => update(stats,
    stat("Entrants", entrants, "Without those who withdrew"),
    stat("Served", serving, "Positions that have had their turn"),
    stat("Available", stock.available, "For those who are next")));
  return [
    stats,
    tab.coupon.allocation !== "waitlist" && await drawCard(tab),
    await entriesCard(tab),
  ];
}
