// Fields whose value is picked with several controls. A hidden input holds it as one text, so that it is kept and merged like any typing.

import { fill, h } from "../lib/dom.js";
import { button } from "../lib/widgets.js";

export const weekdays = { mon: "Monday", tue: "Tuesday", wed: "Wednesday", thu: "Thursday", fri: "Friday", sat: "Saturday", sun: "Sunday" };
export const timeUnits = { day: 86400, hour: 3600, minute: 60, second: 1 };

// largestUnit names the largest unit of time that a number of seconds is a whole number of.
export const largestUnit = (seconds) => Object.keys(timeUnits).find((unit) => seconds % timeUnits[unit] === 0);

let pickersMade = 0;

const unseenLabel = (words, control) => h("label", h("span.visually-hidden", words), control);
const choices = (options, chosen) => options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));

// picker makes a field from a function that draws its controls. That gets the value, the function to call with a new one,
// the attributes of the control that the label is for, and the field's options.
const picker = (draw) => (name, label, { value = "", hint, wide, ...options }) => {
  const id = `picker-${++pickersMade}`;
  const store = h("input", { type: "hidden", name, value, "data-base": value });
  const controls = h("div.picker", { role: "group", "aria-labelledby": `${id}-label` });
  let drawn;
  const pick = (picked) => {
    store.value = drawn = picked;
    store.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const redraw = () => fill(controls, draw((drawn = store.value), pick, { id, "aria-describedby": hint && `${id}-hint` }, options));
  store.addEventListener("input", () => store.value !== drawn && redraw()); // a draft has been restored
  store.focus = () => controls.querySelector("input, select").focus(); // for a refusal that is about this field
  redraw();
  const caption = controls.querySelector(`#${id}`) ? h("label", { id: `${id}-label`, for: id }, label) : h("span.caption", { id: `${id}-label` }, label);
  return h(wide ? "div.field.wide" : "div.field", caption, controls, store, hint && h("small", { id: `${id}-hint` }, hint));
};

// durationPicker holds a number of seconds.
export const durationPicker = picker((seconds, pick, labelled, { unit: usual, placeholder, required }) => {
  const shownIn = seconds ? largestUnit(Number(seconds)) : usual;
  const amount = h("input", { ...labelled, type: "number", min: 0, step: "any", placeholder, required, value: seconds && seconds / timeUnits[shownIn] });
  const unit = h("select", { id: `${labelled.id}-unit` }, choices(Object.keys(timeUnits).reverse().map((name) => [name, `${name}s`]), shownIn));
  const oninput = () => pick(String(Math.round(amount.value * timeUnits[unit.value]) || ""));
  return h("div.duration", { oninput }, amount, h("label.visually-hidden", { for: unit.id }, "Unit of time"), unit);
});

// timesPicker holds times of day, with commas between them.
export const timesPicker = picker((times, pick, labelled) => {
  const row = h("div.row", { oninput: read });
  const inputs = () => [...row.querySelectorAll("input")];
  const add = button("Add a time", () => append("").focus(), ".small");
  function read() {
    pick(inputs().map((input) => input.value).filter(Boolean).join());
  }
  function append(value) {
    const position = inputs().length + 1;
    const input = h("input", { ...(position === 1 && labelled), type: "time", value, step: value.length > 5 && 1 });
    const clear = () => {
      Object.assign(input, { value: "" }).focus();
      read();
    };
    add.before(h("div.time", position === 1 ? input : unseenLabel(`Time ${position}`, input),
      button([h("span", { "aria-hidden": "true" }, "×"), h("span.visually-hidden", `Clear time ${position}`)], clear, ".small")));
    return input;
  }
  row.append(add);
  times.split(",").forEach(append);
  return row;
});

// daysPicker holds weekdays, with commas between them.
export const daysPicker = picker((days, pick) => {
  const row = h("div.row.days", { oninput: () => pick([...row.querySelectorAll(":checked")].map((box) => box.value).join()) },
    Object.entries(weekdays).map(([value, day]) => h("div.check", h("label", h("input", { type: "checkbox", value, checked: days.includes(value) }), day))));
  return row;
});

// groupPicker holds the name of one of the groups, or of a new one.
export const groupPicker = picker((name, pick, labelled, { groups }) => {
  const fresh = " "; // no group's name begins with a space
  const isNew = name !== "" && !groups.some((group) => group.name === name);
  const known = groups.map((group) => [group.name, group.current ? group.name : `${group.name} (archived)`]);
  const select = h("select", labelled, choices([["", "No group"], ...known, [fresh, "A new group…"]], isNew ? fresh : name));
  const typed = h("input", { value: isNew && name, maxlength: 64, autocomplete: "off" });
  const naming = h("label", { hidden: !isNew }, h("small", "Name of the new group"), typed);
  const oninput = () => {
    naming.hidden = select.value !== fresh;
    pick(naming.hidden ? select.value : typed.value);
  };
  return h("div.group", { oninput }, select, naming);
});
