// A coupon's stock: its batches.

import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { query } from "../lib/http.js";
import { badge, button, card, empty, time, toast } from "../lib/widgets.js";
import { addStockCard } from "./addstock.js";
import { get, href, may, patch, post, remove } from "./api.js";
import { ask, askButton, field, toggle } from "./form.js";
import { redraw } from "./layout.js";
import { actions, column, liveList, numeric } from "./table.js";
import { warning } from "./wording.js";

function onlineButton(url, { id, online }) {
  return toggle(`${url}/${id}`, online ? "Take offline" : "Put online", async () => {
    await patch(`${url}/${id}`, { online: !online });
    toast(`Batch ${id} is ${online ? "offline" : "online"}.`);
    redraw();
  }, online ? ".small" : ".small.primary");
}

// The orders are counted afresh, since a sale makes more each moment.
async function askToDelete(coupon, url, id) {
  const batch = (await get(url, { limit: 1000 })).items.find((b) => b.id === id) ?? { left: 0 };
  const hint = `${count(batch.held ?? 0, "order")} just now. Otherwise whoever pays for one still gets a unit of this batch.`;
  const question = {
    title: `Delete batch ${id}${batch.name ? `, ${batch.name}` : ""}?`, verb: "Delete", danger: true,
    text: `Its ${count(batch.left, "unclaimed unit")} will be removed, and their codes can be uploaded again. Other claims stay valid.`,
    fields: (batch.held > 0 || coupon.hold_seconds > 0) && field("cancel_held", "Cancel its unpaid orders", { type: "checkbox", value: true, hint }),
  };
  ask(question, async (choices, once) => {
    const { deleted, kept, cancelled, warning_details: [unpaid] } = await remove(query(`${url}/${id}`, choices), once);
    if (unpaid) return warning(unpaid);
    return `${number(deleted)} removed, and ${number(kept)} kept for their claims.${cancelled ? ` ${count(cancelled, "unpaid order")} cancelled.` : ""}`;
  });
}

function asideCard(url, units) {
  const question = { title: `Restock ${count(units, "unit")}?`, text: "Some of these codes may have been shown already, and would then go to a second shopper.", verb: "Restock" };
  return card("Set aside", `${count(units, "unit")} may have been sold, although the ledger has no such claim.`, null, askButton(question, async (_none, once) => {
    await post(`${url}/restock`, undefined, once);
    return "Nothing is set aside any more.";
  }));
}

export async function batchesTab({ coupon, url: couponURL, editable, signal }) {
  const url = `${couponURL}/batches`;
  const columns = [
    column("Batch", (b) => h("div", h("strong", b.id), b.name && ` ${b.name}`, h("small", b.sample.join(", ")))),
    column("State", (b) => badge(b.online ? "online" : "offline")),
    numeric("Units", (b) => b.size),
    numeric("Left", (b) => b.left),
    column("Added", (b) => time(b.created_at)),
    may("editor") && actions((b) => [
      may("owner") && coupon.kind === "codes" && h("a.button.small", { href: href(`${url}/${b.id}/codes`), download: true }, "Export"),
      may("owner") && coupon.kind === "codes" && b.left > 0 && b.left < b.size
        && h("a.button.small", { href: href(`${url}/${b.id}/codes?unclaimed=true`), download: true }, "Export the rest"),
      editable && onlineButton(url, b),
      button("Delete", () => askToDelete(coupon, url, b.id), ".small.danger"),
    ]),
  ];
  const none = empty("ticket", "No batches yet", "Each upload becomes a batch, which can go online and offline by itself.");
  return [
    editable && coupon.stock.set_aside > 0 && asideCard(couponURL, coupon.stock.set_aside),
    editable && addStockCard(coupon, url),
    card("Batches", "Older batches are given out first.", await liveList(url, columns, none, { signal, secrets: ["sample"] })),
  ];
}
