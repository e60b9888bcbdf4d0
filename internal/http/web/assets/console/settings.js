// Creating, editing and archiving a coupon.

import { fill, h } from "../lib/dom.js";
import { slug } from "../lib/format.js";
import { path } from "../lib/http.js";
import { button, card, notice, toast } from "../lib/widgets.js";
import { get, may, patch, post, remove, scope } from "./api.js";
import { audienceRules, parts, sections } from "./fields.js";
import { alertRegion, ask, field, form, fromLocal, toLocal } from "./form.js";
import { backToCoupons, navigate, page, redraw } from "./layout.js";
import { storesCard } from "./stores.js";
import { changedIn, forgetting, merge } from "./typing.js";

const allFields = sections.flatMap(([, , fields]) => fields);
const audienceChoices = { "": "Makes no difference", any_of: "Only members of this or another", all_of: "Only its members, in any case", none_of: "Its members may not claim" };

const audienceIDs = async () => (await get("/audiences", { limit: 1000 })).items.map(({ id }) => id);

function audienceFields(coupon, audiences) {
  const ruleOf = (id) => Object.keys(audienceRules).findLast((rule) => coupon.audience?.[rule]?.includes(id));
  const all = new Set([...audiences, ...Object.values(coupon.audience ?? {}).flatMap((ids) => ids ?? [])]);
  return [...all].map((id) => field(`audience:${id}`, `Audience ${id}`, { options: audienceChoices, value: ruleOf(id) }));
}

function audienceOf(element) {
  const selects = [...element.querySelectorAll("[name^='audience:']")];
  const under = (rule) => selects.filter(({ value }) => value === rule).map(({ name }) => name.split(":")[1]);
  return selects.some(({ value }) => value) ? Object.fromEntries(Object.keys(audienceRules).map((rule) => [rule, under(rule)])) : null;
}

const earlyInputs = Object.keys(audienceRules).map((rule) => [`early_${rule}`, rule]);

// takeEarlyAccess removes the inputs of early access from a form's values, and returns the field that they make up.
function takeEarlyAccess(values, hadOne) {
  const early = { starts_at: values.early_starts_at, audience: Object.fromEntries(earlyInputs.map(([name, rule]) => [rule, values[name]])) };
  ["early_starts_at", ...earlyInputs.map(([name]) => name)].forEach((name) => delete values[name]);
  return early.starts_at || (!hadOne && Object.values(early.audience).flat().length > 0) ? early : null;
}

function section([title, hint, fields], coupon, audiences) {
  const values = { ...coupon, early_starts_at: coupon.early_access?.starts_at };
  for (const [name, rule] of earlyInputs) values[name] = coupon.early_access?.audience[rule];
  for (const [whole, inputs] of Object.entries(parts)) {
    for (const [name, member] of Object.entries(inputs)) values[name] = coupon[whole]?.[member];
  }
  const input = ([name, label, type, { fixed, ...options } = {}]) => field(name, label, {
    ...type.attributes, ...options,
    value: name in values ? type.show(values[name]) : undefined,
    disabled: (fixed && coupon.stock?.total > 0) || (name === "id" && "id" in coupon),
  });
  const lists = fields.some(([name]) => name === "group") && audienceFields(coupon, audiences);
  return h("section.form-section", h("div", h("h2", title), h("small", hint)), h("div.fields", lists, fields.map(input)));
}

function valuesOf(element) {
  const values = Object.fromEntries(allFields.map(([name, , type]) => [name, type.read(element.elements[name])]));
  for (const [whole, inputs] of Object.entries(parts)) {
    const given = Object.entries(inputs).filter(([name]) => String(values[name] ?? ""));
    values[whole] = given.some(([name]) => name !== "round_zone") ? Object.fromEntries(given.map(([name, member]) => [member, values[name]])) : null;
    Object.keys(inputs).forEach((name) => delete values[name]);
  }
  if (values.rounds && !values.rounds.at && element.dataset.hadRounds) values.rounds = null;
  const early_access = takeEarlyAccess(values, element.dataset.hadEarlyAccess);
  return { ...values, early_access, audience: audienceOf(element) };
}

function couponForm(coupon, audiences, verb, save) {
  const unsaved = h("div.row.live");
  const element = form(".card", save,
    h("fieldset", { disabled: !verb }, sections.map((s) => section(s, coupon, audiences))),
    verb && h("div.form-foot.stack", alertRegion(), h("div.row", unsaved, h("button.primary", verb))));
  if (coupon.rounds) element.dataset.hadRounds = "true"; // emptying their times is then enough to end them
  if (coupon.early_access) element.dataset.hadEarlyAccess = "true";
  const discard = () => {
    forgetting(element)();
    redraw();
  };
  element.addEventListener("input", () => fill(unsaved, changedIn(element).length > 0 && [h("span.muted", "Not saved yet"), button("Discard", discard, ".small")]));
  return element;
}

// changesTo returns only what was changed. The rest stays as exact as it
// was: the form shows no seconds, and JavaScript rounds long numbers in metadata.
const changesTo = async (coupon, element) => merge(element, couponForm(coupon, await audienceIDs()), valuesOf);

// startingPoint returns what the form of a new coupon shows, and what the API must be told to start from the same.
async function startingPoint() {
  const original = new URLSearchParams(location.search).get("copy");
  if (!original) return [{ listed: true }, { listed: true }];
  const left = ["id", "stock", "starts_at", "ends_at", "valid_until", "entries_open_at", "entries_close_at", "public_value_source", "early_access"];
  const shown = Object.entries(await get(path`/coupons/${original}`)).filter(([name]) => !left.includes(name));
  return [Object.fromEntries(shown), { copy_of: original }];
}

export async function newCouponPage() {
  const [shown, base] = await startingPoint();
  const element = couponForm(shown, await audienceIDs(), "Create the coupon", async () => {
    const { id } = await post("/coupons", { ...base, ...await changesTo(shown, element) });
    toast("The coupon is created. Now add its stock.");
    navigate(path`/admin/coupons/${id}/stock`);
  });
  const { name, id } = element.elements;
  const prefix = scope.find((pattern) => pattern.endsWith("*"))?.slice(0, -1) ?? "";
  let suggested = "";
  name.addEventListener("input", () => {
    const plain = slug(name.value);
    const next = plain.startsWith(prefix) ? plain : (prefix + plain).slice(0, 64);
    if (id.value === suggested) id.value = next;
    suggested = next;
  });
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

function validityCard(coupon, url) {
  const question = () => ({
    title: "Change how long its codes work?", verb: "Change", text: "It applies to all the claims of this coupon that have not been redeemed.",
    fields: field("valid_until", "New end", { type: "datetime-local", value: toLocal(coupon.valid_until), hint: "Leave it empty for no end." }),
  });
  const change = async (values) => {
    await patch(url, { valid_until: fromLocal(values.valid_until) });
    return "The validity is changed.";
  };
  const hint = "Give its codes longer, or end them. Ending them frees a shared code for a new coupon.";
  return may("editor") && card("Validity", hint, null, button("Change the validity", () => ask(question(), change)));
}

function copyCard({ id }) {
  const link = h("a.button", { href: path`/admin/new?copy=${id}` }, "Copy the coupon");
  return may("editor") && card("Run it again", "Starts a new coupon from these settings, without stock and dates.", null, link);
}

export async function settingsTab({ coupon, url, editable }) {
  const audiences = await audienceIDs();
  const save = async (_values, _once, element) => {
    const stored = await get(url);
    await patch(url, await changesTo(stored, element), { "If-Match": `"${stored.revision}"` });
    toast("Saved. The change applies to new claims.");
    redraw();
  };
  if (editable) return [couponForm(coupon, audiences, "Save changes", save), await storesCard(url, true), copyCard(coupon), archiveCard(coupon, url)];
  const why = coupon.archived_at ? "An archived coupon cannot be changed. Only its codes can be given more or less time." : "Your key may read these settings, but not change them.";
  return [notice("info", why), coupon.archived_at && validityCard(coupon, url), couponForm(coupon, audiences), await storesCard(url, false), copyCard(coupon)];
}
