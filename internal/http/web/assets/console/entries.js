// The entrants of a line, a raffle or a waiting list: their progress, and the draw.

import { h, update } from "../lib/dom.js";
import { number, words } from "../lib/format.js";
import { path, poll, root, send } from "../lib/http.js";
import { badge, button, card, empty, time } from "../lib/widgets.js";
import { put } from "./api.js";
import { exportLinks, userLink } from "./claims.js";
import { ask, field } from "./form.js";
import { facts, redraw, stat } from "./layout.js";
import { column, list } from "./table.js";

const drawEvery = 2000;

const columns = [
  column("User", (e) => userLink(e.user_id)),
  column("Status", (e) => h("div", badge(e.status), e.reason && h("small", words(e.reason)))),
  column("Position", (e) => e.position && number(e.position)),
  column("Claim", (e) => e.claim && h("div", h("code", e.claim.id), h("small", words(e.claim.status)))),
  column("Entered", (e) => time(e.entered_at)),
];

function askForValue(url) {
  const question = {
    title: "Set the public value", verb: "Set it", fields: field("public_value", "Public value", { required: true }),
    text: "It can be set once. It binds you only if it comes from the source that this raffle names.",
  };
  ask(question, async (body) => {
    await put(`${url}/draw`, body);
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

export async function entriesTab(tab) {
  const stats = h("dl.stats");
  tab.watch(({ entrants, serving, stock }) => update(stats,
    stat("Entrants", entrants, "Without those who withdrew"),
    stat("Served", serving, "Positions that have had their turn"),
    stat("Available", stock.available, "For those who are next")));
  const url = `${tab.url}/entries`;
  const none = empty("ticket", "No entries yet", "Shoppers appear here as they enter.");
  return [
    stats,
    tab.coupon.allocation !== "waitlist" && await drawCard(tab),
    card("Entries", "In the order of arrival.", await list(url, columns, none), h("div.row", button("Reload", redraw, ".small"), exportLinks(url))),
  ];
}
