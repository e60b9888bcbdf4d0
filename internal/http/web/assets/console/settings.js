// Editing and archiving a coupon.

import { h } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { button, card, notice, toast } from "../lib/widgets.js";
import { get, may, patch, post, remove } from "./api.js";
import { agreeTo, couponForm, differences, offered, valuesOf } from "./couponform.js";
import { ask, field, fromLocal, toLocal } from "./form.js";
import { redraw } from "./layout.js";
import { doubts, obstacles, previewOf } from "./preview.js";
import { saleOf } from "./sales.js";
import { storesCard } from "./stores.js";
import { merge } from "./typing.js";

function archiveCard(coupon, url) {
  const question = { title: `Archive “${coupon.name}”?`, text: "The sale ends for good. Codes that were claimed still work.", verb: "Archive", danger: true };
  const archive = async (_none, once) => {
    await remove(url, once);
    return "The coupon is archived.";
  };
  return card("Archive", "Ends the sale for good and frees its memory. Wallets and checkout go on working.", null, button("Archive the coupon", () => ask(question, archive), ".danger"));
}

function validityCard(coupon, url) {
  const question = () => ({
    title: "Change how long its codes work?", verb: "Change", text: "It applies to all the claims of this coupon that have not been redeemed.",
    fields: field("valid_until", "New end", { type: "datetime-local", value: toLocal(coupon.valid_until), hint: "Leave it empty for no end." }),
  });
  const change = async (values, once) => {
    await patch(url, { valid_until: fromLocal(values.valid_until) }, once);
    return "The validity is changed.";
  };
  const hint = "Give its codes longer, or end them. Ending them frees a shared code for a new coupon.";
  return may("editor") && card("Validity", hint, null, button("Change the validity", () => ask(question(), change)));
}

function copyCard({ id }) {
  const link = h("a.button", { href: path`/admin/new?copy=${id}` }, "Copy the coupon");
  return may("editor") && card("Run it again", "Starts a new coupon from these settings, without its stock, dates, group or pause.", null, link);
}

// saveChanges sends only what was changed. The rest stays as exact as it was: the form shows no seconds, and JavaScript rounds long
// numbers in metadata. The revision ties the edit to the coupon that its preview was made from.
async function saveChanges(url, element, once) {
  const [stored, choices] = await Promise.all([get(url), offered()]);
  const changes = merge(element, couponForm(stored, choices), valuesOf);
  const expected = await post(`${url}/preview`, changes);
  const isNew = ({ code }) => !obstacles(stored).some((known) => known.code === code);
  const besides = obstacles(expected.coupon).filter((check) => isNew(check) && (check.code === "guests" || !expected.effects.length));
  await agreeTo(doubts(expected, besides), "Save these changes?", "Save all the same");
  if (Object.keys(changes).length) await patch(url, changes, { ...once, "If-Match": `"${stored.revision}"` });
  toast("Saved. The change applies to new claims.");
  redraw();
}

function editor(coupon, choices, url, signal) {
  const element = couponForm(coupon, choices, { sale: saleOf(coupon), verb: "Save changes", save: (sent, once) => saveChanges(url, sent, once) });
  const untouched = couponForm(coupon, choices);
  const preview = async () => post(`${url}/preview`, differences(element, untouched));
  return h("div.beside", element, previewOf(element, preview, { hint: "Once this form is saved.", signal }));
}

export async function settingsTab({ coupon, url, editable, signal }) {
  const choices = await offered();
  if (editable) return [editor(coupon, choices, url, signal), await storesCard(url, true), copyCard(coupon), archiveCard(coupon, url)];
  const why = coupon.archived_at ? "An archived coupon cannot be changed. Only its codes can be given more or less time." : "Your key may read these settings, but not change them.";
  return [notice("info", why), coupon.archived_at && validityCard(coupon, url), couponForm(coupon, choices, { sale: saleOf(coupon) }), await storesCard(url, false), copyCard(coupon)];
}
