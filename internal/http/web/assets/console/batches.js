// A coupon's stock: its batches.

import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { badge, button, card, empty, time, toast } from "../lib/widgets.js";
import { addStockCard } from "./addstock.js";
import { href, may, patch, post, remove } from "./api.js";
import { askButton } from "./form.js";
import { redraw } from "./layout.js";
import { actions, column, list, numeric } from "./table.js";

function batchButtons(url, { id, online, size }) {
  const toggle = async () => {
    await patch(`${url}/${id}`, { online: !online });
    toast(`Batch ${id} is ${online ? "offline" : "online"}.`);
    redraw();
  };
  const question = { title: `Delete batch ${id}?`, text: `Whatever is unclaimed of its ${count(size, "unit")} is removed. Claims stay valid.`, verb: "Delete" };
  return [
    button(online ? "Take offline" : "Put online", toggle, online ? ".small" : ".small.primary"),
    askButton(question, async () => {
      const { deleted, kept } = await remove(`${url}/${id}`);
      return `${number(deleted)} removed, and ${number(kept)} kept for their claims.`;
    }),
  ];
}

function asideCard(url, units) {
  const question = { title: `Restock ${count(units, "unit")}?`, text: "Some of these codes may have been shown already, and would then go to a second shopper.", verb: "Restock" };
  return card("Set aside", `An outage left ${count(units, "unit")} in doubt, and off sale.`, null, askButton(question, async () => {
    await post(`${url}/restock`);
    return "Nothing is set aside any more.";
  }));
}

export async function batchesTab({ coupon, url: couponURL, editable }) {
  const url = `${couponURL}/batches`;
  const columns = [
    column("Batch", (b) => h("strong", b.id)),
    column("State", (b) => badge(b.online ? "online" : "offline")),
    numeric("Units", (b) => b.size),
    column("Added", (b) => time(b.created_at)),
    editable && actions((b) => [
      may("owner") && coupon.kind === "codes" && h("a.button.small", { href: href(`${url}/${b.id}/codes`), download: true }, "Export"),
      batchButtons(url, b),
    ]),
  ];
  const none = empty("ticket", "No batches yet", "Each upload becomes a batch, which can go online and offline by itself.");
  return [
    editable && coupon.stock.set_aside > 0 && asideCard(couponURL, coupon.stock.set_aside),
    editable && addStockCard(coupon, url),
    card("Batches", "Older batches are given out first.", await list(url, columns, none)),
  ];
}
