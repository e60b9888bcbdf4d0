// Creating, editing and archiving a coupon.

import { h } from "../lib/dom.js";
import { slug } from "../lib/format.js";
import { Refusal, path } from "../lib/http.js";
import { button, card, notice, toast } from "../lib/widgets.js";
import { patch, post, remove } from "./api.js";
import { audienceRules, sections } from "./fields.js";
import { alertRegion, ask, field, form } from "./form.js";
import { backToCoupons, navigate, page, redraw } from "./layout.js";
import { storesCard } from "./stores.js";

const allFields = sections.flatMap(([, , fields]) => fields);

function section([title, hint, fields], coupon) {
  const values = { ...coupon, ...coupon.audience };
  const input = ([name, label, type, { fixed, ...options } = {}]) => field(name, label, {
    ...type.attributes, ...options,
    value: name in values ? type.show(values[name]) : undefined,
    disabled: (fixed && coupon.stock?.total > 0) || (name === "id" && "id" in coupon),
  });
  return h("section.form-section", h("div", h("h2", title), h("small", hint)), h("div.fields", fields.map(input)));
}

function valuesOf(element) {
  const values = Object.fromEntries(allFields.map(([name, , type]) => [name, type.read(element.elements[name])]));
  const rules = audienceRules.filter((rule) => values[rule].length).map((rule) => [rule, values[rule]]);
  audienceRules.forEach((rule) => delete values[rule]);
  return { ...values, audience: rules.length ? Object.fromEntries(rules) : null };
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
  const before = valuesOf(element);
  return element;
}

export function newCouponPage() {
  const element = couponForm({ listed: true }, "Create the coupon", async (values) => {
    const { id } = await post("/coupons", { listed: true, ...values });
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

export async function settingsTab({ coupon, url, editable }) {
  const save = async (values) => {
    await patch(url, values, { "If-Match": `"${coupon.revision}"` }).catch((error) => {
      if (error.reason !== "stale") throw error;
      throw new Refusal(error.status, { detail: "Somebody has changed this coupon since you opened it. Reload the page, and make your change again." });
    });
    toast("Saved. The change applies to new claims.");
    redraw();
  };
  if (editable) return [couponForm(coupon, "Save changes", save), await storesCard(url, true), archiveCard(coupon, url)];
  const why = coupon.archived_at ? "An archived coupon cannot be changed." : "Your key may read these settings, but not change them.";
  return [notice("info", why), couponForm(coupon), await storesCard(url, false)];
}
