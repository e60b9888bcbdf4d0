// A coupon's stock: its batches, and the ways to add one.

import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { query } from "../lib/http.js";
import { badge, button, card, empty, time, toast } from "../lib/widgets.js";
import { patch, post, remove } from "./api.js";
import { alertRegion, ask, askButton, field, form } from "./form.js";
import { redraw } from "./layout.js";
import { actions, column, list, numeric } from "./table.js";
import { announce, onlineField, uploader } from "./upload.js";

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

const amountField = () => field("amount", "How many", { type: "number", min: 1, required: true });

function generateButton(url) {
  const fields = () => [
    amountField(),
    field("pattern", "Pattern", { value: "SALE-####-####", required: true, hint: "Each # becomes a random letter or digit." }),
    onlineField(),
  ];
  return button("Generate codes", () => ask({ title: "Generate codes", text: "Doorbuster makes up the codes for you.", verb: "Generate", fields: fields() },
    async ({ amount, pattern, online }) => {
      const report = await post(query(url, { online: Boolean(online) }), { generate: { count: Number(amount), pattern } });
      return `${count(report.added, "code")} generated.`;
    }));
}

function quantityForm(url) {
  const add = async ({ amount, online }) => announce(await post(query(url, { online: Boolean(online) }), { quantity: Number(amount) }));
  return form(".padded.stack", add, h("div.fields", amountField()), alertRegion(), h("div.row.spread", onlineField(), h("button.primary", "Add units")));
}

function adder(coupon, url) {
  if (coupon.kind === "counted") return card("Add stock", "This coupon has no codes, only a number of units.", quantityForm(url));
  return card("Add codes", "Upload your own, or have them made.", h("div.padded", uploader(url)), generateButton(url));
}

export async function batchesTab({ coupon, url: couponURL, editable }) {
  const url = `${couponURL}/batches`;
  const columns = [
    column("Batch", (b) => h("strong", b.id)),
    column("State", (b) => badge(b.online ? "online" : "offline")),
    numeric("Units", (b) => b.size),
    column("Added", (b) => time(b.created_at)),
    editable && actions((b) => batchButtons(url, b)),
  ];
  const none = empty("ticket", "No batches yet", "Each upload becomes a batch, which can go online and offline by itself.");
  return [editable && adder(coupon, url), card("Batches", "Older batches are given out first.", await list(url, columns, none))];
}
