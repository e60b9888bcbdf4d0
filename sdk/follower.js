// Keeps a user's belongings up to date, with as few requests as that takes. A stream is open only while the user waits for something.

import { waits } from "./belongings.js";
import { isOpening, nextLookAtDraw, quick } from "./pace.js";
import { stateOf, statusOf } from "./state.js";
import { jitter, sleep } from "./timers.js";

/** @import { Shopper } from "./shopper.js" */
/** @import { Claim, Entry, EntryEvent, EventName, Notice } from "./types.js" */

// Some changes have no event, such as an edit of a code's validity. And without a stream, none has.
const [rereadWithStream, rereadWithout] = [60000, 180000];
const streamDelay = 1000;
const linger = 30000; // the notice of a change follows the change itself

export class Follower {
  #shopper;
  #signal;
  /** @type {AbortController | undefined} */
  #stream;
  #waitedAt = 0;
  /** Whether something has changed that only a reading can tell. */
  #behind = false;

  /** @param {Shopper} shopper @param {AbortSignal} [signal] */
  constructor(shopper, signal) {
    this.#shopper = shopper;
    this.#signal = signal;
    signal?.addEventListener("abort", () => this.#stream?.abort());
  }

  /** Has everything read again, as soon as that is in nobody's way. */
  fellBehind() {
    this.#behind = true;
  }

  /** Starts a reading, if one is due. */
  keepReading() {
    const { client, own } = this.#shopper;
    if (!client.signedIn || own.reading || own.pace.resting || !this.#due(client.now())) return;
    this.#behind = false;
    this.#shopper.refresh();
  }

  /** @param {number} now */
  #due(now) {
    const { coupons, own } = this.#shopper;
    for (const entry of own.entries.values()) {
      const coupon = entry.status === "entered" && coupons.get(entry.coupon_id);
      if (coupon && stateOf(coupon, now) !== "upcoming" && now >= nextLookAtDraw(own.pace, coupon)) return true;
    }
    if (own.state !== "loaded") return true;
    if (own.earlyUnknown && now >= own.pace.after(quick) && [...coupons.values()].some((coupon) => coupon.early_access_at)) return true;
    const due = this.#behind || now >= own.pace.after(this.#stream ? rereadWithStream : rereadWithout);
    return due && ![...coupons.values()].some((coupon) => isOpening(coupon, now));
  }

  /** Opens the stream or closes it, if that is due. */
  keepStream() {
    if (this.#signal?.aborted) return;
    if (this.#waiting()) {
      this.#waitedAt = performance.now();
      if (!this.#stream) this.#listen((this.#stream = new AbortController()).signal);
    } else if (this.#stream && performance.now() > this.#waitedAt + linger) {
      this.#stream.abort();
      this.#stream = undefined;
    }
  }

  /** Whether an event could change what is on show. A code counts, since the shop may redeem or cancel it. */
  #waiting() {
    const shopper = this.#shopper;
    const { coupons, own } = shopper;
    const now = shopper.client.now();
    const shown = (/** @type {Claim | Entry} */ { coupon_id }) => !shopper.dealsOnly || coupons.has(coupon_id);
    const live = (/** @type {Claim} */ claim) => claim.status === "held" || statusOf(claim, now) === "confirmed";
    return [...own.entries.values()].some((entry) => waits(entry) && shown(entry))
      || [...own.claims.values()].some((claim) => live(claim) && shown(claim))
      || [...own.wishes].some((id) => coupons.get(id)?.state === "upcoming")
      || shopper.lacksPoints;
  }

  /** @param {AbortSignal} signal */
  async #listen(signal) {
    await sleep(jitter(streamDelay));
    await this.#shopper.client.follow((name, detail) => this.#hear(name, detail), signal, this.#shopper.own.place);
  }

  /** @param {EventName} name @param {unknown} detail */
  #hear(name, detail) {
    const shopper = this.#shopper;
    if (name === "notice" && !shopper.own.hearNotice(/** @type {Notice} */ (detail))) return;
    if (name === "claim") this.#hearClaim(/** @type {Claim} */ (detail));
    if (name === "entry" && !shopper.own.hearEntry(/** @type {EntryEvent} */ (detail))) this.fellBehind();
    if (name === "reset" || (name === "points" && shopper.showsPoints)) this.fellBehind();
    shopper.dispatchEvent(new CustomEvent(name, { detail }));
    shopper.changed();
  }

  /** @param {Claim} claim */
  #hearClaim(claim) {
    const { coupons, own, showsPoints } = this.#shopper;
    const known = own.claims.get(claim.id);
    const priced = known?.points || coupons.get(claim.coupon_id)?.points_cost !== 0;
    if (!own.hearClaim(claim) || (showsPoints && priced && known?.status !== claim.status)) this.fellBehind();
  }
}
