// A user's claims, entries and extras. They are read once, and then follow the answers and the events.

import { Refusal } from "./http.js";
import { Pace } from "./pace.js";

/** @import { Doorbuster } from "./client.js" */
/** @import { Claim, Entry, EntryEvent, Extra, Me, Notice } from "./types.js" */

/** @param {Entry} [entry] */
export const waits = (entry) => entry?.status === "entered" || entry?.status === "waiting";

const earlyStatuses = ["pending", "held", "confirmed"];

/** Says how far a claim has come on its way to being used or ended. @param {Claim} claim */
const progressOf = ({ status }) => (earlyStatuses.includes(status) ? earlyStatuses.indexOf(status) : earlyStatuses.length);

export class Belongings {
  /** @type {Map<string, Claim>} */
  claims = new Map();
  /** By coupon. @type {Map<string, Entry>} */
  entries = new Map();
  /** @type {Me["points"]} */
  points;
  /** @type {Set<string>} */
  wishes = new Set();
  /** @type {NonNullable<Me["inbox"]>} */
  inbox = { items: [], unread: 0 };
  /** The coupons to which the user has early access. @type {Set<string>} */
  early = new Set();
  /** Whether the last reading could not tell that. */
  earlyUnknown = false;
  /** The coupons that the last reading has named. @type {string[]} */
  asked = [];
  /** @type {"loading" | "loaded" | "failed"} */
  state = "loading";
  /** Whether any reading has succeeded. */
  known = false;
  /** Where a stream must go on so that it misses nothing. */
  place = { id: "" };
  pace = new Pace();
  #client;
  #extras;
  /** The reading under way, with the changes that it may be too old to have. @type {(() => void)[] | undefined} */
  #meanwhile;

  /** @param {Doorbuster} client @param {Extra[]} extras */
  constructor(client, extras) {
    this.#client = client;
    this.#extras = extras;
  }

  get reading() {
    return Boolean(this.#meanwhile);
  }

  /** Reads everything afresh. Of readings that overlap, the last begun wins. @param {string[]} [coupons] Those on show that may be unlisted. */
  async read(coupons = []) {
    this.asked = coupons;
    /** @type {(() => void)[]} */
    const meanwhile = (this.#meanwhile = []);
    const me = await this.#client.me(this.#extras, { tries: 1, coupons }).catch((error) => {
      if (!(error instanceof Refusal)) throw error;
      return error;
    });
    if (meanwhile !== this.#meanwhile) return;
    this.#meanwhile = undefined;
    if (me instanceof Refusal) {
      this.state = "failed";
      return this.pace.failed(me);
    }
    this.claims = new Map(me.claims.map((claim) => [claim.id, claim]));
    this.entries = new Map(me.entries.map((entry) => [entry.coupon_id, entry]));
    [this.points, this.wishes, this.inbox] = [me.points, new Set(me.wishes), me.inbox ?? this.inbox];
    this.earlyUnknown = !me.early_access;
    if (me.early_access) this.early = new Set(me.early_access.map((start) => start.coupon_id));
    [this.state, this.known, this.place.id] = ["loaded", true, me.last_event_id];
    this.pace.answered(this.#client.now());
    meanwhile.forEach((change) => change());
  }

  /** Makes a change now, and again after a reading that is under way. @param {() => unknown} change */
  #change(change) {
    this.#meanwhile?.push(change);
    change();
  }

  /** Keeps a request's answer. An event may have come before it, and is then the later word. @param {{claim?: Claim, entry?: Entry}} answer */
  keep({ entry, claim = entry?.claim }) {
    this.#change(() => {
      for (const { others, ...unit } of claim ? [claim, ...(claim.others ?? [])] : []) {
        if (!this.claims.has(unit.id)) this.claims.set(unit.id, unit);
      }
      const known = entry && this.entries.get(entry.coupon_id);
      const decided = known?.status === "won" || known?.status === "skipped";
      if (entry && !(decided && waits(entry))) this.entries.set(entry.coupon_id, entry);
    });
  }

  /** @param {string} coupon @param {boolean} wished */
  keepWish(coupon, wished) {
    this.#change(() => this.wishes[wished ? "add" : "delete"](coupon));
  }

  /** Applies a claim's event, and returns whether that has told all. @param {Claim} claim */
  hearClaim(claim) {
    const known = this.claims.get(claim.id);
    // A stream may begin with events that are older than the last reading. Only another reading can tell those from a rollback.
    if (known && progressOf(claim) < progressOf(known)) return false;
    this.#change(() => this.claims.set(claim.id, { ...this.claims.get(claim.id), valid_until: undefined, expires_at: undefined, ...claim }));
    // Only the ledger knows whether a cancelled claim has kept its code, and so still counts toward the limit.
    return claim.status !== "cancelled" || known?.status === "cancelled" || known?.status === "held";
  }

  /** Applies an entry's event, and returns whether that has told all. Entering and withdrawing have no events. @param {EntryEvent} event */
  hearEntry({ claim_id = "", ...entry }) {
    const known = this.entries.get(entry.coupon_id);
    if (known?.id !== entry.id || !waits(known)) return known?.id === entry.id && known.status === entry.status;
    this.#change(() => this.entries.set(entry.coupon_id, { ...known, reason: undefined, ...entry, claim: this.claims.get(claim_id) }));
    return true;
  }

  /** Applies a notice's event, and returns whether the notice is new. @param {Notice} notice */
  hearNotice(notice) {
    const isNew = () => !this.inbox.items.some(({ id }) => id === notice.id);
    const wasNew = isNew();
    this.#change(() => isNew() && (this.inbox = { items: [notice, ...this.inbox.items], unread: this.inbox.unread + 1 }));
    return wasNew;
  }
}
