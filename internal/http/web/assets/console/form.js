// Labelled fields, forms that show their refusals, and dialogs.

import { fill, h } from "../lib/dom.js";
import { busy, button, copyable, toast } from "../lib/widgets.js";
import { redraw } from "./layout.js";

let fieldsMade = 0;

// field makes an input, a textarea (by rows) or a select (by options: value to label).
export function field(name, label, { hint, options, value, wide, ...attributes } = {}) {
  const id = `field-${++fieldsMade}`;
  const tag = options ? "select" : attributes.rows ? "textarea" : "input";
  const control = h(tag, { id, name, autocomplete: "off", "aria-describedby": hint && `${id}-hint`, ...attributes },
    Object.entries(options ?? {}).map(([choice, text]) => h("option", { value: choice }, text)));
  const caption = h("label", { for: id }, label);
  const help = hint && h("small", { id: `${id}-hint` }, hint);
  if (attributes.type === "checkbox") {
    Object.assign(control, { checked: Boolean(value), value: "true" });
    return h("div.field.check", control, caption, help);
  }
  if (value !== undefined && value !== null) control.value = value;
  return h(wide ? "div.field.wide" : "div.field", caption, control, help);
}

export const alertRegion = () => h("div.live", { role: "alert" });

// form calls submit with its values by name. A refusal goes to its own alertRegion, if it has one.
export function form(style, submit, ...children) {
  const element = h(`form${style}`, children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const region = element.querySelector("[role=alert]");
    region?.replaceChildren();
    const values = Object.fromEntries(new FormData(element));
    busy(event.submitter ?? element, () => submit(values), region ? (refusal) => fill(region, refusal) : toast);
  });
  return element;
}

// modal shows content until a button with the class "close", or Escape, is pressed.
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
export function ask({ title, text, verb, danger, fields }, act) {
  const submit = async (values) => {
    const outcome = await act(values);
    dialog.close();
    if (outcome) toast(outcome);
    redraw();
  };
  const dialog = modal(title, form(".stack", submit, h("p.muted", text), fields, alertRegion(),
    h("div.row", h("button.close", { type: "button" }, "Cancel"), h(danger ? "button.primary.danger" : "button.primary", verb))));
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
