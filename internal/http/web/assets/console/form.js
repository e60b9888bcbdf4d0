// Labelled fields, forms that show their refusals, and dialogs.

import { fill, h } from "../lib/dom.js";
import { query, root } from "../lib/http.js";
import { busy, button, copyable, notice, toast } from "../lib/widgets.js";
import { navigate, redraw } from "./layout.js";
import { forgetting, onceOf, shown } from "./typing.js";

const flipRest = 1200;
const lastLabels = new Map();
let fieldsMade = 0;

// field makes an input, a textarea (by rows) or a select (by options: value to label).
export function field(name, label, { hint, options, value, wide, ...attributes } = {}) {
  const id = `field-${++fieldsMade}`;
  const tag = options ? "select" : attributes.rows ? "textarea" : "input";
  const control = h(tag, { id, name, autocomplete: "off", "aria-describedby": hint && `${id}-hint`, ...attributes },
    Object.entries(options ?? {}).map(([choice, text]) => h("option", { value: choice }, text)));
  const caption = h("label", { for: id }, label);
  const help = hint && h("small", { id: `${id}-hint` }, hint);
  const checks = attributes.type === "checkbox";
  if (checks) Object.assign(control, { checked: Boolean(value), value: "true" });
  else if (value !== undefined && value !== null) control.value = value;
  control.dataset.base = shown(control);
  return checks ? h("div.field.check", control, caption, help) : h(wide ? "div.field.wide" : "div.field", caption, control, help);
}

export const alertRegion = () => h("div.live", { role: "alert" });

export const valuesIn = (element) => Object.fromEntries(new FormData(element));

// blame shows a refusal beside the field that it is about, if that is in element.
export function blame(element, words, { problem }) {
  const control = [...element.querySelectorAll("[name]")].find(({ name }) => name === problem?.field);
  if (!control) return false;
  control.ariaInvalid = "true";
  control.closest(".field").append(h("div.blame", { role: "alert" }, words));
  control.focus();
  control.scrollIntoView({ block: "center" });
  return true;
}

// form calls submit with its values by name, and with headers that stay the same until it has gone through, so
// that a retry after a lost answer does nothing twice. A refusal goes beside its field, or to the form's alertRegion.
export function form(style, submit, ...children) {
  const element = h(`form${style}`, children);
  const refused = (words, refusal) => {
    if (refusal.passing) element.dataset.unsure ??= JSON.stringify(valuesIn(element));
    if (refusal.reason === "ref_reused") {
      onceOf(element)[1]();
      element.closest("dialog")?.close();
      toast(words);
      return redraw();
    }
    if (blame(element, words, refusal)) return;
    const region = element.querySelector(".live[role=alert]");
    if (region) fill(region, words, refusal.passing && h("small", "It may have gone through. Sending the same again does nothing twice."));
    else toast(words);
  };
  const send = async () => {
    element.querySelector(".live[role=alert]")?.replaceChildren();
    element.querySelectorAll(".blame").forEach((words) => words.remove());
    element.querySelectorAll("[aria-invalid]").forEach((control) => (control.ariaInvalid = null));
    const [forget, [key, endKey]] = [forgetting(element), onceOf(element)];
    await submit(valuesIn(element), { "Idempotency-Key": key }, element);
    forget();
    endKey();
    delete element.dataset.unsure;
  };
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(event.submitter ?? element, send, refused);
  });
  return element;
}

// toggle is a button that turns into its opposite. For a moment after that it does nothing, whoever caused it.
export function toggle(subject, label, work, style) {
  const control = button(label, work, style);
  const last = lastLabels.get(subject);
  if (last?.label !== label) lastLabels.set(subject, { label, readyAt: last ? performance.now() + flipRest : 0 });
  const wait = lastLabels.get(subject).readyAt - performance.now();
  if (wait > 0) {
    control.ariaDisabled = "true";
    setTimeout(() => (control.ariaDisabled = null), wait);
  }
  return control;
}

// modal shows content until a button with the class "close", Escape or Back is pressed.
function modal(title, content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("div.stack", h("h2", title), content));
  dialog.querySelector(".close").addEventListener("click", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function showOnce(title, secret) {
  modal(title, [h("p.muted", "Copy it now. It is never shown again."), copyable(secret), h("div.row", h("button.primary.close", "Done"))]);
}

// ask gets consent, and any fields, for act. Then it redraws the page and says what act returned.
// A request cannot be called back, so nothing offers that once it is sent.
export function ask({ title, text, verb, danger, fields }, act) {
  const cancel = h("button.close", { type: "button" }, "Cancel");
  const underWay = (is) => {
    cancel.disabled = is;
    dialog.setAttribute("closedby", is ? "none" : "closerequest");
  };
  const submit = async (...given) => {
    if (![undefined, JSON.stringify(given[0])].includes(element.dataset.unsure)) return mayHaveGoneThrough();
    underWay(true);
    const outcome = await act(...given).finally(() => underWay(false));
    dialog.close();
    if (outcome) toast(outcome);
    redraw();
  };
  const element = form(".stack", submit, h("p.muted", text), fields, alertRegion(), h("div.row", cancel, h(danger ? "button.primary.danger" : "button.primary", verb)));
  const dialog = modal(title, element);
  dialog.addEventListener("cancel", (event) => cancel.disabled && event.preventDefault());
  dialog.addEventListener("close", () => element.dataset.unsure && mayHaveGoneThrough());

  function mayHaveGoneThrough() {
    dialog.close();
    toast(notice("warn", "No answer came, so it may have gone through all the same. Look before you do it again."));
    redraw();
  }
}

// askButton is the small button in a table's row for what cannot be undone.
export const askButton = (question, act) => button(question.verb, () => ask({ danger: true, ...question }, act), ".small.danger");

// An input of type datetime-local has no zone: these two read and write it in the browser's.
export const fromLocal = (text) => (text ? new Date(text).toISOString() : null);

export function toLocal(time) {
  if (!time) return "";
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
}

const trimmed = (values) => Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.trim()]));

// filters is a form whose values are in the address, so that they survive Back and can be linked to.
export function filters(...fields) {
  const apply = (values) => navigate(query(location.pathname.slice(root.length), trimmed(values)));
  return form(".inline.filters", apply, fields, h("button", "Filter"));
}

export const inAddress = (name) => new URLSearchParams(location.search).get(name);

export const spanFields = () => [
  field("from", "From", { type: "datetime-local", value: inAddress("from") }),
  field("to", "Before", { type: "datetime-local", value: inAddress("to") }),
];

// filtered adds the values of filters to a URL.
export function filtered(url, element) {
  const { from, to, ...rest } = trimmed(valuesIn(element));
  return query(url, { ...rest, from: fromLocal(from), to: fromLocal(to) });
}
