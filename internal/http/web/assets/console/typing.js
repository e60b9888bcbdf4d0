// Keeps what has been typed and not yet sent: through a redraw, another tab, a reload and a sign-in.
import { Refusal } from "../lib/http.js";

const store = "doorbuster-drafts";
const kept = new Map();

export const shown = (control) => (control.type === "checkbox" ? String(control.checked) : control.value);

function show(control, value) {
  if (control.type === "checkbox") control.checked = value === "true";
  else control.value = value;
}

// A control's base is what it showed when the typing began.
const controlsOf = (element) => [...element.querySelectorAll("[data-base]")];
export const changedIn = (element) => controlsOf(element).filter((control) => shown(control) !== control.dataset.base);

// A copy of a coupon has drafts of its own. Filters have none, since they must agree with the rows below them.
const keyOf = (control) => `${control.closest("main")?.dataset.place}${location.search} ${control.name}`;
const isKept = (control) => control?.closest("main") && !control.closest("[data-keep], .filters, [role=search]");
const drafts = () => JSON.parse(sessionStorage.getItem(store) ?? "{}");
const setDraft = (key, draft) => sessionStorage.setItem(store, JSON.stringify({ ...drafts(), [key]: draft }));

export const hasDrafts = (place) => Object.keys(drafts()).some((key) => key.startsWith(`${place} `) && !key.endsWith(" once"));

export function remember(control) {
  const [value, base] = [shown(control), control.dataset.base];
  if (base !== undefined && isKept(control)) setDraft(keyOf(control), value === base ? undefined : { value, base });
}

// forgetting returns the function that drops what a form shows now from the drafts. What is typed until then stays.
export function forgetting(form) {
  const sent = controlsOf(form).map((control) => [keyOf(control), shown(control)]);
  return () => sent.forEach(([key, base]) => {
    const { value = base } = drafts()[key] ?? {};
    setDraft(key, value === base ? undefined : { value, base });
  });
}

// onceOf returns a form's idempotency key, which lasts as its drafts do, and the function that ends it.
export function onceOf(form) {
  const [control] = controlsOf(form);
  const place = isKept(control) && `${keyOf(control)} once`;
  const key = (form.dataset.once ??= drafts()[place] ?? crypto.getRandomValues(new Uint32Array(4)).join("-"));
  if (place) setDraft(place, key);
  return [key, () => delete form.dataset.once && place && setDraft(place, undefined)];
}

export const forgetAll = () => sessionStorage.removeItem(store);

// keep has an element with data-keep take the place of its successors, until it is let go.
export const keep = (element) => kept.set(element.dataset.keep, element);
export const letGo = (element) => kept.delete(element.dataset.keep);

// restore puts the typing back into a page that has just been drawn.
export function restore(main) {
  const all = drafts();
  for (const control of controlsOf(main)) {
    const draft = all[keyOf(control)];
    if (!draft || control.matches(":disabled")) continue;
    show(control, draft.value);
    control.dataset.base = draft.base;
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
  for (const fresh of main.querySelectorAll("[data-keep]")) fresh.replaceWith(kept.get(fresh.dataset.keep) ?? fresh);
}

// merge returns what the typing in mine changes of the values that read finds in stored, a form with what is stored
// now. A colleague's edits thus stay. Where both have changed a field it refuses, once.
export function merge(mine, stored, read) {
  const before = read(stored);
  for (const control of changedIn(mine)) {
    const theirs = stored.elements[control.name];
    if (!theirs) throw new Refusal(409, { field: control.name, detail: "A colleague has just deleted this." });
    if (![control.dataset.base, shown(control)].includes(shown(theirs))) {
      control.dataset.base = shown(theirs);
      remember(control);
      const now = theirs.selectedOptions?.[0].text ?? shown(theirs);
      throw new Refusal(409, { field: control.name, detail: `A colleague has just changed this to “${now}”. Save again to replace that.` });
    }
    show(theirs, shown(control));
  }
  return Object.fromEntries(Object.entries(read(stored)).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name])));
}
