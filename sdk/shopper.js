// One person's view of a shop: the deals that they look at, their belongings, and their taps.

import { Belongings, waits } from "./belongings.js";
import { Follower } from "./follower.js";
import { Refusal, unlessRefused } from "./http.js";
import { Pace, nextLook, quick, slow } from "./pace.js";
import { reached, refusedAs, repriced, stateOf, withEarlyAccess } from "./state.js";
import { poll } from "./timers.js";
import { Wording } from "./wording.js";

/** @import { Doorbuster } from "./client.js" */
/** @import { Claim, Delay, Entry, Extra, Message, Shop, Status } from "./types.js" */
/** @typedef {{button?: string, action?: "claim" | "enter" | "stay", message?: Message}} Offer */

const tick = 80; // how often the clock is looked at
const tapRest = 1200; // a second tap sooner than this is half of a double tap, and a price that is younger has not been seen
const statusLag = 1500; // a status may be this much older than its time says
const offlineFor = 15 * 60000; // a tap waits this long for a connection

/** It fires "change" whenever it has learnt something. */
export class Shopper extends EventTarget {
  /** The statuses as they are for this user. @type {Map<string, Status>} */
  coupons = new Map();
  /** The same as everybody reads them. @type {Map<string, Status>} */
  #statuses = new Map();
  #named;
  /** What to read again when the user's things may have changed, beside their belongings. @type {(() => Promise<unknown>)[]} */
  readers = [];
  /** The user's points, if they are among the extras or a reader keeps them here. @type {number | undefined} */
  balance;
  /** A refusal holds for as long as what it was about stays the same. @type {Map<string, {delay?: Delay | "sending", refusal?: Refusal, about?: string, restUntil?: number, asking?: boolean}>} */
  #taps = new Map();
  /** By coupon, the price before the last change, and until when a tap is taken to mean it. @type {Map<string, {price: number, until: number}>} */
  #formerPrices = new Map();
  /** By coupon, whether a claim is the one that a tap without an answer has made. @type {Map<string, (claim: Claim) => boolean>} */
  #unanswered = new Map();
  /** The coupons whose cards have offered a number of units. @type {Set<string>} */
  #numbered = new Set();
  /** By coupon, how many units the user has chosen to claim next. @type {Map<string, number>} */
  quantities = new Map();
  #wording;
  /** @type {Follower | undefined} */
  #follower;

  /**
   * @param {Doorbuster} client @param {Shop} shop
   * @param {{extras?: Extra[], dealsOnly?: boolean, asGuest?: boolean, named?: Set<string>}} [options] dealsOnly says that the page shows claims and entries
   * only on their deals' cards. asGuest says that the client's token is a guest's. named has the coupons that the page shows
   * even if they are unlisted, so that the user's early access to them is read too.
   */
  constructor(client, shop, { extras = [], dealsOnly = false, asGuest = false, named = new Set() } = {}) {
    super();
    this.#named = named;
    this.client = client;
    this.shop = shop;
    this.dealsOnly = dealsOnly;
    this.asGuest = asGuest;
    this.own = new Belongings(client, extras);
    this.#wording = new Wording(shop, () => client.now());
  }

  get claims() {
    return this.own.claims;
  }

  /** By coupon. */
  get entries() {
    return this.own.entries;
  }

  get wallet() {
    return this.own.state;
  }

  get showsPoints() {
    return this.balance !== undefined;
  }

  /** Whether a card says that the user has too few points, which the next credit would make untrue. */
  get lacksPoints() {
    return this.showsPoints && [...this.#taps].some(([id, tap]) => tap.refusal?.reason === "insufficient_points" && tap.about === this.#about(id));
  }

  /** Whether the user has a token that is good for a coupon. @param {string} id */
  signedInFor(id) {
    return this.client.signedIn && (!this.asGuest || Boolean(this.coupons.get(id)?.guests));
  }

  /** Counts a view of a coupon whose status has been read. @param {string} id */
  view(id) {
    return this.client.view(id, { anonymous: !this.signedInFor(id) });
  }

  changed() {
    this.#follower?.keepStream();
    this.dispatchEvent(new Event("change"));
  }

  /** Keeps the user's things up to date until signal aborts. Each event of the stream is fired too. @param {AbortSignal} [signal] */
  follow(signal) {
    const follower = (this.#follower = new Follower(this, signal));
    poll(tick, signal, () => {
      this.client.keepSignedIn();
      follower.keepReading();
      follower.keepStream();
    });
    document.addEventListener("visibilitychange", () => document.hidden || follower.fellBehind(), { signal });
    return this.refresh();
  }

  /** Reads the user's things. */
  async refresh() {
    if (!this.client.signedIn) return this.changed();
    const own = async () => {
      const { early } = this.own;
      await this.own.read([...this.#named]);
      for (const [id, status] of this.#statuses) {
        if (early.has(id) !== this.own.early.has(id)) this.#keep(status);
      }
      this.balance = this.own.points?.balance ?? this.balance;
    };
    await Promise.all([own, ...this.readers].map((read) => read().catch(unlessRefused).then(() => this.changed())));
  }

  /** Keeps statuses, and returns them. @template {Status} S @param {S[]} statuses */
  learn(statuses) {
    for (const status of this.client.learn(statuses)) {
      const known = this.coupons.get(status.id);
      if (known && Date.parse(known.now) + (known.inferred ? statusLag : 0) > Date.parse(status.now)) continue;
      if (known && known.points_cost !== status.points_cost) this.#formerPrices.set(status.id, { price: known.points_cost, until: performance.now() + tapRest });
      if (this.#outdatesEarlyAccess(status)) this.#follower?.fellBehind();
      this.#keep(status);
    }
    return statuses;
  }

  /** @param {Status} status */
  #keep(status) {
    this.#statuses.set(status.id, status);
    this.coupons.set(status.id, this.own.early.has(status.id) ? withEarlyAccess(status) : status);
  }

  /** Whether a status has early access that the user's last reading cannot have covered. @param {Status} status */
  #outdatesEarlyAccess({ id, early_access_at }) {
    const known = this.#statuses.get(id);
    return Boolean(early_access_at) && (known ? !known.early_access_at : this.#named.has(id) && !this.own.asked.includes(id));
  }

  /** Reads one coupon's status. @param {string} id */
  async look(id) {
    const [status] = this.learn([await this.client.status(id, { tries: 1 })]);
    this.changed();
    return status;
  }

  /**
   * Reads the statuses of some deals now, and again as often as their cards need it, until signal aborts.
   * @param {object} deals
   * @param {() => string[]} deals.shown The coupons that are on show.
   * @param {() => Promise<unknown>} deals.read Reads their statuses, through look or learn.
   * @param {(refusal: Refusal) => void} deals.failed
   * @param {boolean} [deals.grows] Whether a reading may find new deals, and so is worth it when all have ended.
   * @param {AbortSignal} [signal]
   */
  async watch({ shown, read, failed, grows }, signal) {
    const pace = new Pace();
    let unsure = true; // until the first answer, and after a time out of sight, in which the device may have slept
    const look = async () => {
      try {
        await read();
        pace.answered(this.client.now());
        unsure = false;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        pace.failed(error);
        failed(error);
      }
    };
    const dueAt = () => {
      const next = Math.min(...shown().map((id) => this.#nextLook(id, pace)));
      return Math.min(next === Infinity && grows ? pace.after(slow) : next, unsure ? pace.after(quick) : Infinity);
    };
    document.addEventListener("visibilitychange", () => (unsure = true), { signal });
    await look();
    await poll(tick, signal, () => !pace.resting && this.client.now() >= dueAt() && look());
  }

  /** A tap's answer will tell more than a reading. @param {string} id @param {Pace} pace */
  #nextLook(id, pace) {
    const coupon = this.coupons.get(id);
    return coupon && !this.#taps.get(id)?.delay ? nextLook(pace, coupon, this.entries.get(id)) : Infinity;
  }

  /**
   * Does what a deal's button offers. It resolves to the outcome, or to nothing for a tap that does not count.
   * Where a withdrawal gives up a place, the first tap only asks, and the card then offers "stay".
   * @param {string} id @param {"claim" | "enter" | "withdraw" | "stay"} action
   * @returns {Promise<{claim?: Claim, entry?: Entry, refusal?: Refusal}>}
   */
  async tap(id, action) {
    if (this.#resting(id)) return {};
    if (action === "stay" || (action === "withdraw" && !this.#asking(id) && this.#warning(id))) {
      this.#taps.set(id, { asking: action !== "stay", restUntil: performance.now() + tapRest });
      this.changed();
      return {};
    }
    const onDelay = (/** @type {Delay | "sending"} */ delay) => {
      this.#taps.set(id, { delay });
      this.changed();
    };
    const coupon = this.coupons.get(id);
    const quantity = coupon && this.describeDeal(coupon).quantity;
    const former = this.#formerPrices.get(id);
    const options = { onDelay, offlineFor, pointsCost: former && performance.now() < former.until ? former.price : coupon?.points_cost };
    onDelay("sending");
    /** @type {{claim?: Claim, entry?: Entry, refusal?: Refusal}} */
    const outcome = {};
    try {
      if (action === "claim") outcome.claim = await this.#claim(id, { ...options, quantity });
      else outcome.entry = await this.client[action](id, options);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      outcome.refusal = error;
    }
    const { claim, refusal } = outcome;
    this.own.keep(outcome);
    if (claim) this.quantities.delete(id);
    if (refusal) this.#learnFrom(id, refusal);
    if (claim?.points && this.showsPoints) this.refresh();
    const rests = !refusal || refusal.reason === "price_changed"; // a double tap must not agree to a new price
    this.#taps.set(id, { refusal, about: this.#about(id), restUntil: performance.now() + (rests ? tapRest : 0) });
    this.changed();
    return outcome;
  }

  /** Repeats a tap that had no answer, unless the wallet has shown its claim since. @param {string} id @param {Parameters<Doorbuster["claim"]>[1]} options */
  async #claim(id, options) {
    const [before, since] = [new Set(this.claims.keys()), this.client.now() - statusLag];
    const madeEarlier = this.#unanswered.get(id);
    const settled = madeEarlier && [...this.claims.values()].some(madeEarlier);
    if (settled) this.client.settle(id);
    if (settled || !madeEarlier) this.#unanswered.set(id, (claim) => claim.coupon_id === id && !before.has(claim.id) && Date.parse(claim.claimed_at) >= since);
    const claim = await this.client.claim(id, options);
    this.#unanswered.delete(id);
    return claim;
  }

  /** The key of the words for what a withdrawal would give up, if it gives up anything. @param {string} id */
  #warning(id) {
    const [coupon, entry, now] = [this.coupons.get(id), this.entries.get(id), this.client.now()];
    if (!coupon || !waits(entry)) return undefined;
    const drawn = entry?.status === "waiting" || stateOf(coupon, now) !== "upcoming" || reached(coupon.entries_close_at, now);
    return drawn ? (coupon.allocation === "raffle" ? "withdraw.final" : "withdraw.loses_place") : undefined;
  }

  /** @param {string} id */
  #asking(id) {
    return this.#taps.get(id)?.asking ? this.#warning(id) : undefined;
  }

  /** Makes a select offer the quantities of a deal, and returns whether to show it. Once shown it stays, so that no button moves. @param {HTMLSelectElement} select @param {string} id @param {{most: number, quantity: number}} deal */
  offerQuantity(select, id, { most, quantity }) {
    if (select.length !== most) select.replaceChildren(...Array.from({ length: most }, (_, i) => new Option(String(i + 1))));
    if (select.value !== String(quantity)) select.value = String(quantity);
    select.oninput = () => (this.quantities.set(id, Number(select.value)), this.changed());
    select.disabled = most < 2;
    if ((this.coupons.get(id)?.max_quantity ?? 1) > 1) this.#numbered.add(id);
    return this.#numbered.has(id);
  }

  /** Reads only what a refusal has put in doubt and has not told. @param {string} id @param {Refusal} refusal */
  #learnFrom(id, refusal) {
    const [coupon, reason] = [this.coupons.get(id), refusal.reason];
    if (refusal.passing) {
      // The tap may have counted. But the server is busy or away, so the reading that would tell must wait.
      this.own.pace.failed(refusal);
      this.#follower?.fellBehind();
    } else if (coupon && (reason === "sold_out" || reason === "paused")) {
      this.coupons.set(id, refusedAs(coupon, reason, this.client.now()));
    } else if (coupon && reason === "price_changed") {
      this.coupons.set(id, repriced(coupon, refusal.problem?.points_cost ?? 0, this.client.now()));
      this.#formerPrices.delete(id);
    } else {
      this.look(id).catch(unlessRefused);
      const ofUser = ["limit_reached", "wrong_state", "ref_reused"].includes(reason) || (reason === "insufficient_points" && this.showsPoints);
      if (ofUser || refusal.status !== 409) this.refresh();
    }
  }

  /** @param {string} id */
  #resting(id) {
    const tap = this.#taps.get(id);
    return Boolean(tap?.delay) || performance.now() < (tap?.restUntil ?? 0);
  }

  /** @param {string} id */
  #about(id) {
    const coupon = this.coupons.get(id);
    return [coupon && stateOf(coupon, this.client.now()), this.balance, ...[...this.claims.values()].map((claim) => claim.id + claim.status).sort()].join();
  }

  /** The words for a key. n picks the plural. @param {string} key @param {Record<string, string | number>} [values] */
  say(key, values) {
    return this.#wording.say(key, values);
  }

  /** A time as the reader writes it. @param {string} time */
  date(time) {
    return this.#wording.date(time);
  }

  /** What to show of a claim. @param {Claim} claim */
  describeClaim(claim) {
    return this.#wording.claim(claim, this.coupons.get(claim.coupon_id));
  }

  /** What to show of a deal whose status has been read. @param {Status} coupon */
  describeDeal(coupon) {
    const deal = this.#wording.deal(coupon, [...this.claims.values()], this.entries.get(coupon.id), this.quantities.get(coupon.id));
    const resting = this.#resting(coupon.id);
    const { button, action, message } = { ...deal, ...this.#inDoubt(coupon.id, deal), ...this.#question(coupon.id) };
    return {
      ...deal,
      button: this.#taps.get(coupon.id)?.delay ? this.say("sending") : button,
      action: resting ? undefined : action,
      /** The words of the button that withdraws. */
      withdraw: this.say(this.#asking(coupon.id) ? "withdraw.sure" : "withdraw"),
      resting,
      /** Whether to offer the guests' sign-in. It stays after the sale, for a winner on another device. */
      invites: Boolean(coupon.guests) && !this.client.signedIn,
      message: this.#ofTap(coupon.id) ?? message ?? this.#forGuest(coupon, deal),
    };
  }

  /** What a card says instead while the user is asked whether to withdraw. @param {string} id @returns {Offer} */
  #question(id) {
    const warning = this.#asking(id);
    return warning ? { button: this.say("withdraw.stay"), action: "stay", message: { tone: "warn", text: this.say(warning) } } : {};
  }

  /**
   * What a card says instead while it is unknown what the user has. Entering stays possible after a failed reading,
   * since it only returns the entry of a user who has one.
   * @param {string} id @param {Offer} deal @returns {Offer}
   */
  #inDoubt(id, { action, message }) {
    if (this.own.known || !this.signedInFor(id) || message) return {};
    if (this.wallet === "loading") return action === "enter" ? { button: this.say("sending"), action: undefined } : {};
    return { message: { tone: "warn", text: this.say("unknown") }, ...(action === "enter" && { button: this.say("offer.enter_or_see") }) };
  }

  /** Asks guests to sign in ahead of the rush, and lets none take signing in for entering. @param {Status} coupon @param {{state: string, action?: string}} deal @returns {Message | undefined} */
  #forGuest({ guests }, { state, action }) {
    if (!guests) return undefined;
    const invitation = action === "enter" ? "invite_to_enter" : state === "upcoming" && "invite";
    const reminder = this.asGuest && this.wallet === "loaded" && action === "enter" && "not_entered";
    const key = this.client.signedIn ? reminder : invitation;
    return key ? { tone: "info", text: this.say(`guest.${key}`) } : undefined;
  }

  /** @param {string} id @returns {Message | undefined} */
  #ofTap(id) {
    const { delay, refusal, about, restUntil = 0 } = this.#taps.get(id) ?? {};
    if (delay && delay !== "sending") return { tone: "info", text: this.say(`delay.${delay}`) };
    const coupon = this.coupons.get(id);
    const state = coupon && stateOf(coupon, this.client.now());
    if (!refusal || (about !== this.#about(id) && refusal.reason !== state)) return undefined;
    // A sale can open again between two readings that both find it open.
    const ofState = ["paused", "sold_out", "not_started", "ended"].includes(refusal.reason);
    if (ofState && state === "open" && performance.now() > restUntil + 1500) return undefined;
    const n = refusal.reason === "price_changed" ? coupon?.points_cost : refusal.problem?.remaining;
    return { tone: refusal.passing ? "bad" : "warn", text: (!refusal.passing && this.say(`refusal.${refusal.reason}`, { n: n ?? 0 })) || this.say("refusal.unavailable") };
  }
}
