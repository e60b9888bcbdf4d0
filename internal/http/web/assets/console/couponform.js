// The form of a coupon. The fields of its kind of sale come first, and the others are folded away.

import { fill, h } from "../lib/dom.js";
import { zone } from "../lib/format.js";
import { Refusal } from "../lib/http.js";
import { button } from "../lib/widgets.js";
import { get } from "./api.js";
import { audienceRules, hasRounds, isDrawn, parts, sections } from "./fields.js";
import { alertRegion, field, form } from "./form.js";
import { redraw } from "./layout.js";
import { sales } from "./sales.js";
import { changedIn, forgetting } from "./typing.js";

const allFields = sections.flatMap(([, , fields]) => fields);
const alwaysFirst = ["name", "id", "description", "image_url"];
const defaults = { kind: "codes", allocation: "first_come", claim_via: "any", per_user_limit: 1, shards: 1, listed: true };

// Each audience has a select in two sections. These are their prefixes, with their words.
const audienceSelects = {
  audience: {
    section: "Who may claim", label: "Audience",
    options: { "": "Makes no difference", any_of: "Only members of this or another", all_of: "Only its members, in any case", none_of: "Its members may not claim" },
  },
  early: {
    section: "Early access", label: "Early access for",
    options: { "": "Makes no difference", any_of: "Members of this or another", all_of: "Only its members, in any case", none_of: "Never its members" },
  },
};

// offered returns what the form lets its user pick from.
export async function offered() {
  const [audiences, groups] = await Promise.all([get("/audiences", { limit: 1000 }), get("/groups", { limit: 1000 })]);
  return { audiences: audiences.items.map(({ id }) => id), groups: groups.items };
}

// inputsOf gives each input of the form its part of a coupon.
function inputsOf(coupon) {
  const inputs = { ...coupon, early_starts_at: coupon.early_access?.starts_at, early: coupon.early_access?.audience };
  for (const [whole, members] of Object.entries(parts)) {
    for (const [name, member] of Object.entries(members)) inputs[name] = coupon[whole]?.[member];
  }
  return inputs;
}

function audienceFields(prefix, audience, lists) {
  const { label, options } = audienceSelects[prefix];
  const ruleOf = (id) => Object.keys(audienceRules).findLast((rule) => audience?.[rule]?.includes(id));
  const all = new Set([...lists, ...Object.values(audience ?? {}).flatMap((ids) => ids ?? [])]);
  if (!all.size) return h("p.wide.muted", "There are no audiences yet. Upload one under Audiences.");
  return [...all].map((id) => field(`${prefix}:${id}`, `${label} ${id}`, { options, value: ruleOf(id) }));
}

function audienceOf(element, prefix) {
  const selects = [...element.querySelectorAll(`[name^='${prefix}:']`)];
  const under = (rule) => selects.filter(({ value }) => value === rule).map(({ name }) => name.split(":")[1]);
  return selects.some(({ value }) => value) ? Object.fromEntries(Object.keys(audienceRules).map((rule) => [rule, under(rule)])) : null;
}

const zonesWith = (own) => Object.fromEntries([...new Set([own, "UTC", ...Intl.supportedValuesOf("timeZone")])].map((name) => [name, name.replaceAll("_", " ")]));

function input([name, label, type, { fixed, when, ...options } = {}], inputs, { groups }) {
  const value = name in inputs ? type.show(inputs[name]) : undefined;
  const offers = { group: { groups }, round_zone: { options: name === "round_zone" && zonesWith(value) } }[name];
  const disabled = (fixed && inputs.stock?.total > 0) || (name === "id" && "id" in inputs);
  return (type.draw ?? field)(name, label, { ...type.attributes, ...options, ...offers, value, disabled });
}

// A fold is open if it has a value other than the usual one for its kind of sale.
function fold([title, hint, fields], inputs, choices, usual) {
  const prefix = Object.keys(audienceSelects).find((name) => audienceSelects[name].section === title);
  const isSet = ([name, , type]) => name in inputs && ![type.show(undefined), 0, usual[name]].includes(type.show(inputs[name]));
  const open = fields.some(isSet) || Boolean(inputs[prefix]);
  return (fields.length > 0 || prefix) && h("details.fold", { open }, h("summary", title), h("div.stack", h("small", hint),
    h("div.fields", fields.map((one) => input(one, inputs, choices)), prefix && audienceFields(prefix, inputs[prefix], choices.audiences))));
}

const typedIn = (element) => Object.fromEntries(allFields.map(([name, , type]) => [name, type.read(element.elements[name])]));

// valuesOf returns the coupon's fields as a form has them.
export function valuesOf(element) {
  const values = typedIn(element);
  for (const [name, , , { when } = {}] of allFields) if (when && !when(values)) values[name] = null;
  const rounds = Object.entries(parts.rounds).filter(([name]) => String(values[name] ?? "")).map(([name, member]) => [member, values[name]]);
  const early = { starts_at: values.early_starts_at, audience: audienceOf(element, "early") ?? {} };
  const { hadEarlyAccess } = element.dataset; // emptying its time is then enough to end it
  return {
    ...Object.fromEntries(Object.entries(values).filter(([name]) => !/^(round|early)_/.test(name))),
    rounds: rounds.length ? Object.fromEntries(rounds) : null,
    early_access: early.starts_at || (!hadEarlyAccess && early.audience.any_of) ? early : null,
    audience: audienceOf(element, "audience"),
  };
}

// differences returns the fields in which a form differs from another.
export function differences(element, other) {
  const before = valuesOf(other);
  return Object.fromEntries(Object.entries(valuesOf(element)).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name])));
}

// adapt shows the fields that apply to what has been chosen.
function adapt(element) {
  const { kind, allocation, group, round_at, starts_at } = element.elements;
  const chosen = { kind: kind.value, allocation: allocation.value, group: group.value.trim(), round_at: round_at.value };
  for (const [name, , , { when, required } = {}] of allFields.filter(([, , , options]) => options?.when)) {
    const control = element.elements[name];
    control.closest(".field").hidden = !when(chosen);
    control.required = Boolean(required && when(chosen));
  }
  const [label, hint] = starts_at.closest(".field").querySelectorAll("label, small");
  fill(label, isDrawn(chosen) ? "Time of the draw" : "Opens");
  fill(hint, isDrawn(chosen) ? "The winners get their units then." : `Empty: ${hasRounds(chosen) ? "with the next round" : "as soon as stock is online"}.`);
}

const unfold = (control) => control?.closest("details")?.setAttribute("open", "");

// couponForm shows a coupon, or as much as there is of a new one. Without a verb it can only be read.
export function couponForm(coupon, choices, { sale = sales.codes, verb, save } = {}) {
  const inputs = inputsOf(coupon);
  const [first, usual] = [[...alwaysFirst, ...sale.fields], { ...defaults, ...sale.preset() }];
  const unsaved = h("div.row.live");
  const submit = async (_values, once) => {
    try {
      await save(element, once);
    } catch (error) {
      if (error instanceof Refusal) unfold(element.elements[error.problem?.field]);
      throw error;
    }
  };
  const element = form(".card.coupon-form", submit,
    h("fieldset", { disabled: !verb },
      h("div.padded.stack",
        h("div.fields", first.map((name) => input(allFields.find(([other]) => other === name), inputs, choices))),
        h("small", `Dates and times are in your zone, ${zone}.`)),
      h("h2.folds", "More settings"),
      sections.map(([title, hint, fields]) => fold([title, hint, fields.filter(([name]) => !first.includes(name))], inputs, choices, usual))),
    verb && h("div.form-foot.stack", alertRegion(), h("div.row", unsaved, h("button.primary", verb))));
  if (coupon.early_access) element.dataset.hadEarlyAccess = "true";
  const discard = () => {
    forgetting(element)();
    redraw();
  };
  element.addEventListener("invalid", ({ target }) => unfold(target), { capture: true });
  element.addEventListener("input", ({ target }) => {
    unfold(target); // a draft that is restored must not stay out of sight
    adapt(element);
    fill(unsaved, changedIn(element).length > 0 && [h("span.muted", "Not saved yet"), button("Discard", discard, ".small")]);
  });
  adapt(element);
  return element;
}

// agreeTo shows notices, if there are any, and returns once its user wants to go on. Otherwise it refuses, so that the typing stays.
export async function agreeTo(notices, title, verb) {
  if (!notices.length) return;
  const dialog = h("dialog", { "aria-label": title }, h("form.stack", { method: "dialog" }, h("h2", title), notices,
    h("div.row", h("button", { autofocus: true }, "Go back"), h("button.primary.danger", { value: "agreed" }, verb))));
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  if (dialog.returnValue !== "agreed") throw new Refusal(409, { detail: "Nothing has been saved." });
}
