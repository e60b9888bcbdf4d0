// Creating, editing and archiving a coupon.

import { h } from "../lib/dom.js";
import { slug } from "../lib/format.js";
import { Refusal, path } from "../lib/http.js";
import { button, card, notice, toast } from "../lib/widgets.js";
import { get, may, patch, post, remove } from "./api.js";
import { parts, sections } from "./fields.js";
import { alertRegion, ask, field, form } from "./form.js";
import { backToCoupons, navigate, page, redraw } from "./layout.js";
import { storesCard } from "./stores.js";

const allFields = sections.flatMap(([, , fields]) => fields);

function section([title, hint, fields], coupon) {
  const values = { ...coupon };
  for (const [whole, inputs] of Object.entries(parts)) {
    for (const [name, member] of Object.entries(inputs)) values[name] = coupon[whole]?.[member];
  }
  const input = ([name, label, type, { fixed, ...options } = {}]) => field(name, label, {
    ...type.attributes, ...options,
    value: name in values ? type.show(values[name]) : undefined,
    disabled: (fixed && coupon.stock?.total > 0) || (name === "id" && "id" in coupon),
  });
  return h("section.form-section", h("div", h("h2", title), h("small", hint)), h("div.fields", fields.map(input)));
}

function valuesOf(element) {
  const values = Object.fromEntries(allFields.map(([name, , type]) => [name, type.read(element.elements[name])]));
  for (const [whole, inputs] of Object.entries(parts)) {
    const given = Object.entries(inputs).filter(([name]) => String(values[name] ?? ""));
    values[whole] = given.some(([name]) => name !== "round_zone") ? Object.fromEntries(given.map(([name, member]) => [member, values[name]])) : null;
    Object.keys(inputs).forEach((name) => delete values[name]);
  }
  if (values.rounds && !values.rounds.at && element.dataset.hadRounds) values.rounds = null;
  return values;
}

// couponForm hands save only what was changed. The rest stays as exact as it
// was: the form shows no seconds, and JavaScript rounds long numbers in metadata.
function couponForm(coupon, verb, save) {
  const submit = () => {
    const changed = Object.entries(valuesOf(element)).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]));
    return save(Object.fromEntries(changed));
  };
  const element = form(".card", submit,
    h("fieldset", { disabled: !verb }, sections.map((s) => section(s, coupon))),
    verb && h("div.form-foot.stack", alertRegion(), h("div.row", h("button.primary", verb))));
  if (coupon.rounds) element.dataset.hadRounds = "true"; // emptying their times is then enough to end them
  const before = valuesOf(element);
  return element;
}

// startingPoint returns what the form of a new coupon shows, and what the API must be told to start from the same.
async function startingPoint() {
  const original = new URLSearchParams(location.search).get("copy");
  if (!original) return [{ listed: true }, { listed: true }];
  const left = ["id", "stock", "starts_at", "ends_at", "valid_until", "entries_open_at", "entries_close_at"];
  const shown = Object.entries(await get(path`/coupons/${original}`)).filter(([name]) => !left.includes(name));
  return [Object.fromEntries(shown), { copy_of: original }];
}

export async function newCouponPage() {
  const [shown, base] = await startingPoint();
  const element = couponForm(shown, "Create the coupon", async (values) => {
    const { id } = await post("/coupons", { ...base, ...values });
    toast("The coupon is created. Now add its stock.");
    navigate(path`/admin/coupons/${id}/stock`);
  });
  const { name, id } = element.elements;
  const suggest = () => (id.value = slug(name.value));
  name.addEventListener("input", suggest);
  id.addEventListener("input", () => name.removeEventListener("input", suggest));
  return page({ title: "New coupon", hint: "Only a name is needed. Nobody can claim it until you put stock online.", crumb: backToCoupons() }, element);
}

function archiveCard(coupon, url) {
  const question = { title: `Archive “${coupon.name}”?`, text: "The sale ends for good. Codes that were claimed still work.", verb: "Archive", danger: true };
  const archive = async () => {
    await remove(url);
    return "The coupon is archived.";
  };
  return card("Archive", "Ends the sale for good and frees its memory. Wallets and checkout go on working.", null, button("Archive the coupon", () => ask(question, archive), ".danger"));
}

function copyCard({ id }) {
  const link = h("a.button", { href: path`/admin/new?copy=${id}` }, "Copy the coupon");
  return may("editor") && card("Run it again", "Starts a new coupon from these settings, without stock and dates.", null, link);
}

export async function settingsTab({ coupon, url, editable }) {
  const save = async (values) => {
    await patch(url, values, { "If-Match": `"${coupon.revision}"` }).catch((error) => {
      if (error.reason !== "stale") throw error;
      throw new Refusal(error.status, { detail: "Somebody has changed this coupon since you opened it. Reload the page, and make your change again." });
    });
    toast("Saved. The change applies to new claims.");
    redraw();
  };
  if (editable) return [couponForm(coupon, "Save changes", save), await storesCard(url, true), copyCard(coupon), archiveCard(coupon, url)];
  const why = coupon.archived_at ? "An archived coupon cannot be changed." : "Your key may read these settings, but not change them.";
  return [notice("info", why), couponForm(coupon), await storesCard(url, false), copyCard(coupon)];
}
