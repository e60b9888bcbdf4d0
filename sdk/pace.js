// When to read again. A card that can change under a shopper's hand is read every few seconds, and any other seldom.
// Nothing is read in the seconds around an opening, which belong to the claims. Times are by the server's clock.

import { jitter } from "./timers.js";

/** @import { Refusal } from "./http.js" */
/** @import { Entry, Status } from "./types.js" */

export const [quick, slow] = [4000, 15000];
const longestRest = 30000;
// Ahead of an opening there is one last look, in case the sale has been paused or moved. Then all is quiet.
const [lastLookAhead, quietAhead] = [10000, 2000];
const drawTakes = 2000;

/** The readings of one thing. */
export class Pace {
  /** When the last answer came. */
  last = -Infinity;
  #luck = Math.random();
  #failures = 0;
  #restUntil = 0;

  /** A moment between two others, which stays the same until the next answer. @param {number} from @param {number} to */
  between(from, to) {
    return from + (to - from) * this.#luck;
  }

  /** The end of a wait, which is lengthened by up to half. @param {number} wait */
  after(wait, since = this.last) {
    return since + this.between(wait, 1.5 * wait);
  }

  /** Whether a failure is too recent to ask again. */
  get resting() {
    return performance.now() < this.#restUntil;
  }

  /** @param {number} now */
  answered(now) {
    [this.last, this.#luck, this.#failures, this.#restUntil] = [now, Math.random(), 0, 0];
  }

  /** Each failure in a row doubles the rest, unless the device knows that no request has left it. @param {Refusal} refusal */
  failed(refusal) {
    const rest = globalThis.navigator?.onLine === false ? quick : Math.min(longestRest, quick * 2 ** this.#failures++);
    this.#restUntil = performance.now() + jitter(Math.max(rest, refusal.retryAfter));
  }
}

/** When a button of the coupon next comes on by the clock, or NaN. @param {Status} coupon */
function openingOf(coupon) {
  const entries = Date.parse(coupon.entries_open_at ?? "");
  if (entries > Date.parse(coupon.now)) return entries;
  return Date.parse(coupon.next_round_at ?? (coupon.state === "upcoming" ? coupon.starts_at : null) ?? "");
}

/** Whether the card offers something to do, or may come to at any moment. @param {Status} coupon @param {Entry} [entry] */
function lively(coupon, entry) {
  if (coupon.state === "open" || coupon.state === "paused") return true;
  // A refusal does not say whether there are unpaid orders, or when the next round is.
  if (coupon.state === "sold_out" && (coupon.held > 0 || (coupon.inferred && (coupon.hold_seconds || coupon.round_started_at)))) return true;
  const now = Date.parse(coupon.now);
  const takesEntries = coupon.allocation === "waitlist" ? coupon.state === "sold_out" : coupon.allocation !== "first_come";
  const closed = now < Date.parse(coupon.entries_open_at ?? "") || now >= Date.parse(coupon.entries_close_at ?? "");
  return takesEntries && !closed && (!entry || entry.status === "withdrawn");
}

/** When to read a coupon's status again. @param {Pace} pace @param {Status} coupon @param {Entry} [entry] */
export function nextLook(pace, coupon, entry) {
  if (coupon.state === "ended") return Infinity;
  const [last, opening] = [Math.max(pace.last, Date.parse(coupon.now)), openingOf(coupon)];
  if (lively(coupon, entry) || opening <= last) return pace.after(quick, last);
  const planned = pace.after(slow, last);
  if (!(planned > opening - quietAhead)) return planned;
  return last < opening - lastLookAhead ? pace.between(opening - lastLookAhead, opening - quietAhead) : pace.after(quick, opening);
}

/** Whether the coupon is about to open, or has only just. @param {Status} coupon @param {number} now */
export function isOpening(coupon, now) {
  const near = (/** @type {number} */ opening) => now > opening - quietAhead && now < opening + 1.5 * quick;
  return near(openingOf(coupon)) || near(Date.parse(coupon.round_started_at ?? coupon.starts_at ?? ""));
}

/** When to read an entry that has no place yet. The draw itself sends no event, and may wait long for a public value. @param {Pace} pace @param {Status} coupon */
export function nextLookAtDraw(pace, coupon) {
  const draw = Date.parse(coupon.starts_at ?? "") || 0;
  if (pace.last < draw) return pace.between(draw + drawTakes, draw + 2 * drawTakes);
  return pace.after(Math.min(longestRest, Math.max(quick, pace.last - draw)));
}
