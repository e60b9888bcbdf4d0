// The parts that the console and the shopper page share.

import { h, icon } from "./dom.js";
import { dateTime, lastDay, words } from "./format.js";
import { Refusal } from "./http.js";
import { factsOf } from "./status.js";

const toastLife = 6000;

// A claim's status, and any state of the same name, has its tone from the table of statuses.
const tones = {
  good: ["ok", "open", "online", "active", "delivered", "won", "done"],
  info: ["upcoming", "coordinator", "entered", "waiting", "running"],
  warn: ["warning", "paused", "offline", "skipped", "stopping", "stopped"],
  bad: ["failure", "revoked", "failed", "disabled"],
};

export function badge(state, label = words(state)) {
  const tone = factsOf(state)?.tone ?? Object.keys(tones).find((name) => tones[name].includes(state)) ?? "plain";
  return h(`span.badge.${tone}`, label);
}

export const time = (at) => at && h("time", { datetime: at, title: at }, dateTime(at));

export const validUntil = (at) => at && h("time", { datetime: at, title: at }, lastDay(at));

export const notice = (tone, ...text) => h(`p.notice.${tone}`, icon(tone === "good" ? "check" : "alert"), h("span", text));

// sentence gives the API's details, which are phrases, a capital and a full stop.
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");

// explain shows a refusal. Any other error is a bug, and goes on to the browser's console.
export function explain(error) {
  if (!(error instanceof Refusal)) throw error;
  return notice("bad", sentence(error.message));
}

export function toast(message) {
  const shown = message instanceof Node ? message : notice("good", message);
  document.getElementById("toasts").replaceChildren(shown); // a pile would hide the page, and repeat what is no longer so
  setTimeout(() => shown.remove(), toastLife);
}

export const empty = (symbol, title, text, action) => h("div.empty", icon(symbol), h("h3", title), h("p", text), action);

export function card(title, hint, body, ...actions) {
  return h("section.card", h("header.row.spread", h("div", h("h2", title), hint && h("small", hint)), actions), body);
}

// busy runs work unless the control is at work already. It does not disable the
// control, which would take the keyboard's focus away.
export async function busy(control, work, failed = toast) {
  if (control.ariaBusy === "true" || control.ariaDisabled === "true") return;
  control.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    failed(explain(error), error);
  } finally {
    control.ariaBusy = null;
  }
}

export function button(label, work, style = "", failed = undefined) {
  const control = h(`button${style}`, { type: "button", onclick: () => busy(control, work, failed) }, label);
  return control;
}

const english = { copy: "Copy", copied: "Copied.", selected: "It is selected: copy it with your keyboard or the menu." };

export function copyable(text, say = (key) => english[key]) {
  const code = h("code", text);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      toast(say("copied"));
    } catch {
      getSelection().selectAllChildren(code); // there is no clipboard without HTTPS
      toast(notice("info", say("selected")));
    }
  };
  return h("div.copyable", code, button([icon("copy"), say("copy")], copy, ".small"));
}
