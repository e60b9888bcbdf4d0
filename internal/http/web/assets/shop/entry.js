// Entering a line, a raffle or a waiting list, and plain words for a place in it.

import { count, number } from "../lib/format.js";
import { jitter, path } from "../lib/http.js";
import { call } from "./api.js";
import { endingOf, patiently, refusalOf } from "./claim.js";
import { changed, loadEntries, serverNow, state } from "./state.js";

const verbs = { line: "Join the line", raffle: "Enter the raffle", waitlist: "Join the waiting list" };
const askEvery = 5000;

const reached = (time) => Boolean(time) && serverNow() >= Date.parse(time);

export const entryOf = (id) => state.entries.items.find((entry) => entry.coupon_id === id && entry.status !== "withdrawn");
export const waits = (entry) => entry?.status === "entered" || entry?.status === "waiting";

// entryOffer is the button of a coupon whose units go to entries now, or null.
export function entryOffer(coupon, now) {
  const entry = entryOf(coupon.id);
  if (waits(entry)) return { label: "You are in", closed: true };
  if (coupon.allocation === "first_come" || now === "ended") return null;
  if (coupon.allocation === "waitlist" && (now !== "sold_out" || entry)) return null;
  if (entry) return { label: "You have had your turn", closed: true };
  if (reached(coupon.entries_close_at)) return { label: "Entries closed", closed: true };
  if (coupon.entries_open_at && !reached(coupon.entries_open_at)) return { label: "Entries not open yet", closed: true };
  return { label: verbs[coupon.allocation], enters: true };
}

// The draw sends no event. After it the place is read once, and followed through the public status.
let nextAsk = 0;
function askForPlace() {
  if (performance.now() < nextAsk) return;
  nextAsk = performance.now() + jitter(askEvery);
  loadEntries().catch(refusalOf);
}

// place returns the tone and the words for the shopper's entry, if there is one to speak of.
export function place(coupon, now) {
  const entry = entryOf(coupon.id);
  if (entry?.status === "entered" && now !== "upcoming") askForPlace();
  const ahead = Math.max(0, entry?.position - coupon.serving - 1);
  switch (entry?.status) {
    case "entered":
      return ["info", now === "upcoming" ? "You are in. Places are drawn when the sale opens, so there is no need to hurry." : "Places are being drawn…"];
    case "waiting":
      return ["info", `You are number ${number(entry.position)}. ${ahead ? `${number(ahead)} ahead of you.` : "You are next."}${now === "sold_out" ? " It is sold out for now, but more may come back." : ""}`];
    case "won":
      return ["good", "Your turn came. See your wallet."];
    case "lost":
      return ["warn", "The sale ended before your turn."];
    case "skipped":
      return ["warn", `Your turn came, and had to be passed on. ${endingOf(entry)}`];
    default:
      return null;
  }
}

export const crowdOf = (coupon) => coupon.entrants > 0 && count(coupon.entrants, "entrant");

async function change(method, url, tell) {
  try {
    const { body: entry } = await patiently(() => call(method, url), () => tell("info", "It is busy right now. We keep trying for you…"));
    state.entries = { items: [entry, ...state.entries.items.filter((other) => other.coupon_id !== entry.coupon_id)] };
    tell();
    changed();
  } catch (error) {
    tell(...refusalOf(error));
  }
}

export const enter = (id, tell) => change("POST", path`/v1/coupons/${id}/entries`, tell);
export const withdraw = (id, tell) => change("DELETE", path`/v1/me/entries/${id}`, tell);
