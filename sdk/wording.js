// Puts deals and claims into the shopper's words. All is worked out from the present
// state each time, so nothing stays on show that has stopped being true.

import { waits } from "./belongings.js";
import { lastDay, useLink } from "./format.js";
import { reached, stateOf, statusOf } from "./state.js";

/** @import { Claim, Entry, Message, Shop, Status } from "./types.js" */

/** A cancelled claim whose code was shown still counts toward the limit. @param {Claim} claim */
const counts = (claim) => !["rejected", "expired", "cancelled"].includes(claim.status) || Boolean(claim.code);

export class Wording {
  #now;

  /** @param {Shop} shop @param {() => number} now */
  constructor(shop, now) {
    this.shop = shop;
    this.#now = now;
  }

  /** The words for a key. n picks the plural. @param {string} key @param {Record<string, string | number>} [values] */
  say(key, values = {}) {
    const { lang, words } = this.shop;
    const forms = words[key] ?? "";
    const text = typeof forms === "string" ? forms : (forms[new Intl.PluralRules(lang).select(Number(values.n))] ?? forms.other);
    return text.replace(/\{(\w+)\}/g, (_, name) => (values[name] ?? "").toLocaleString(lang));
  }

  /** A time as the reader writes it. @param {string} time */
  date(time) {
    return new Date(time).toLocaleString(this.shop.lang, { dateStyle: "medium", timeStyle: "short" });
  }

  /** @param {string | null | undefined} time */
  #reached(time) {
    return reached(time, this.#now());
  }

  /** @param {string} until */
  #countdown(until) {
    const seconds = Math.max(0, Math.ceil((Date.parse(until) - this.#now()) / 1000));
    const [n, clock] = [Math.floor(seconds / 86400), new Date(seconds * 1000).toISOString().slice(11, 19)];
    return n ? this.say("days", { n, clock }) : clock;
  }

  /**
   * What to show of a claim. It is live if it can be used or paid for. lead is the text for a card that shows the code right below.
   * @param {Claim} claim @param {Status} [coupon]
   * @returns {Message & {id: string, live: boolean, label: string, code?: string, details: string[][], notes: string[], payURL?: string, useURL?: string}}
   */
  claim(claim, coupon) {
    const status = statusOf(claim, this.#now());
    /** @type {Record<string, Message["tone"]>} */
    const tones = { pending: "info", held: "good", confirmed: "good", redeemed: "plain" };
    const [usable, held] = [status === "confirmed", status === "held"];
    const notes = [
      held && claim.expires_at && this.say("pay_within", { time: this.#countdown(claim.expires_at) }),
      (held || (usable && !claim.code)) && claim.quantity && this.say("quantity.ordered", { n: claim.quantity }),
      (held || (usable && !claim.code)) && this.say("order_number", { id: claim.order_id ?? claim.id }),
      usable && claim.valid_until && this.say("valid_until", { time: lastDay(claim.valid_until, this.shop.lang) }),
    ];
    return {
      id: claim.id,
      live: usable || held,
      lead: usable && claim.code ? this.say("claim.code_below") : undefined,
      tone: tones[status] ?? "warn",
      label: this.say(`status.${status}`) || status,
      text: (status === "rejected" && this.say(`refusal.${claim.reason}`)) || this.say(usable && claim.code ? "claim.code" : `claim.${status}`, { code: claim.code ?? "" }),
      code: usable ? claim.code : undefined,
      details: usable ? Object.entries(claim.details ?? {}) : [],
      notes: notes.filter((note) => typeof note === "string"),
      payURL: (held && this.shop.pay_url.replaceAll("{claim}", claim.id).replaceAll("{coupon}", claim.coupon_id)) || undefined,
      useURL: usable ? useLink(coupon?.use_url, claim.code) : undefined,
    };
  }

  /** What to show of a deal, to a user with these claims and this entry. @param {Status} coupon @param {Claim[]} claims @param {Entry} [entry] @param {number} [chosen] units */
  deal(coupon, claims, entry, chosen = 1) {
    const state = stateOf(coupon, this.#now());
    const own = claims.filter((claim) => claim.coupon_id === coupon.id).sort((a, b) => Date.parse(b.claimed_at) - Date.parse(a.claimed_at));
    if (entry?.status === "withdrawn") entry = undefined;
    const [claim, ...others] = this.#shown(own, coupon);
    const most = state === "ended" || state === "sold_out" ? 1 : Math.max(1, Math.min(coupon.max_quantity ?? 1, this.#room(coupon, own.filter(counts))));
    const quantity = Math.min(chosen, most);
    const [button, action] = this.#offer(coupon, state, own.filter(counts), entry, quantity);
    return {
      state,
      badge: this.say(`state.${state}`),
      price: coupon.points_cost ? this.say("price", { n: coupon.points_cost }) : "",
      supply: this.#supply(coupon, state),
      timer: this.#timer(coupon, state),
      button,
      action,
      mayWithdraw: waits(entry),
      message: waits(entry) || !claim || (entry?.status === "skipped" && !own.some(counts)) ? this.#place(coupon, state, entry) : claim,
      claim,
      /** The further claims that can be used or paid for. */
      others,
      /** The user can choose up to this many units, and has chosen quantity. */
      most,
      quantity,
    };
  }

  /**
   * What to show of a user's claims: the newest, and all others that are live. An order without codes is shown once.
   * @param {Claim[]} own newest first @param {Status} coupon @returns {[ReturnType<Wording["claim"]>?, ...ReturnType<Wording["claim"]>[]]}
   */
  #shown(own, coupon) {
    /** @type {Map<string, ReturnType<Wording["claim"]>[]>} */
    const orders = new Map();
    for (const claim of own) orders.set(claim.order_id ?? claim.id, [...orders.get(claim.order_id ?? claim.id) ?? [], this.claim(claim, coupon)]);
    const [newest = [], ...earlier] = [...orders.values()].map((order) => {
      const codes = order.filter(({ code }) => code).sort((a, b) => String(a.code).localeCompare(String(b.code), "en", { numeric: true }));
      return codes.length ? codes : [order.find(({ live }) => live) ?? order[0]];
    });
    const others = earlier.flat().filter(({ live }) => live);
    const [first, ...rest] = [...newest, ...others];
    if (newest.length < 2) return [first, ...rest];
    return [{ ...first, text: this.say("claim.codes", { codes: newest.map(({ code }) => code).join(", ") }), lead: this.say("claim.codes_below") }, ...rest];
  }

  /** Whether an entry would be skipped, since its user has not agreed to the present price. @param {Status} coupon @param {Entry} entry */
  #dearer(coupon, entry) {
    return waits(entry) && coupon.points_cost > (entry.points_cost ?? Infinity);
  }

  /** How many more units the limits allow a user with these claims. @param {Status} coupon @param {Claim[]} own */
  #room({ per_user_limit, round_limit = Infinity, round_started_at = "", next_round_at }, own) {
    const start = next_round_at && this.#reached(next_round_at) ? next_round_at : round_started_at;
    const ofRound = own.filter((claim) => Date.parse(claim.claimed_at) >= Date.parse(start));
    return Math.min(per_user_limit - own.length, round_limit - ofRound.length);
  }

  /** @param {Status} coupon @param {Status["state"]} state */
  #supply({ held, remaining, next_round_at }, state) {
    if (state === "sold_out") return held ? this.say("unpaid", { n: held }) : this.say("left", { n: 0 });
    if (state === "ended" || (next_round_at && !remaining)) return "";
    return this.say(state === "upcoming" ? "on_offer" : "left", { n: remaining });
  }

  /** @param {Status} coupon @param {Status["state"]} state */
  #timer(coupon, state) {
    const opens = coupon.next_round_at ?? coupon.starts_at;
    const closes = coupon.entries_close_at;
    if (state === "upcoming" && !coupon.paused && closes && !this.#reached(closes)) return this.say("entries_close_in", { time: this.#countdown(closes) });
    const opening = coupon.allocation === "raffle" ? "draw_in" : "opens_in";
    const soon = opens === coupon.early_access_at ? "opens_early_in" : opening;
    if (state === "upcoming" && opens) return this.say(coupon.paused ? "paused_ahead" : soon, { time: this.#countdown(opens) });
    if (state === "sold_out" && coupon.next_round_at) return this.say("next_round", { time: this.#countdown(coupon.next_round_at) });
    return state === "open" && coupon.ends_at ? this.say("ends_in", { time: this.#countdown(coupon.ends_at) }) : "";
  }

  /**
   * @param {Status} coupon @param {Status["state"]} state @param {Claim[]} own @param {Entry | undefined} entry @param {number} quantity
   * @returns {[label: string, action?: "claim" | "enter"]}
   */
  #offer(coupon, state, own, entry, quantity) {
    const { allocation } = coupon;
    const drawn = allocation === "line" || allocation === "raffle";
    if ((drawn && own.length) || this.#room(coupon, own) <= 0) {
      return [this.say(own.every((claim) => claim.status === "cancelled") ? "offer.used_up" : "offer.in_wallet")];
    }
    if (entry && this.#dearer(coupon, entry)) return [this.say("offer.agree", { n: coupon.points_cost }), "enter"];
    if (waits(entry)) return [this.say("offer.entered")];
    if (state !== "ended" && (drawn || (allocation === "waitlist" && state === "sold_out" && !entry))) {
      if (entry) return [this.say("offer.had_turn")];
      if (this.#reached(coupon.entries_close_at)) return [this.say("offer.entries_closed")];
      if (coupon.entries_open_at && !this.#reached(coupon.entries_open_at)) return [this.say("offer.entries_later")];
      return [this.say(`offer.${allocation}`), "enter"];
    }
    if (state !== "open") return [this.say(`offer.${state}`)];
    return [this.say(`offer.${own.length && quantity === 1 ? "another" : "claim"}${coupon.points_cost ? "_for" : ""}`, { n: coupon.points_cost * quantity }), "claim"];
  }

  /** @param {Status} coupon @param {Status["state"]} state @param {Entry} [entry] @returns {Message | undefined} */
  #place(coupon, state, entry) {
    if (!entry) return undefined;
    if (this.#dearer(coupon, entry)) return { tone: "warn", text: this.say("entry.dearer") };
    if (entry.status === "entered" && state !== "upcoming") return { tone: "info", text: this.say("entry.drawing") };
    if (entry.status === "skipped" && entry.reason === "limit_reached") return { tone: "plain", text: this.say("entry.won_other") };
    const position = entry.position ?? 0;
    const n = Math.max(0, position - Math.max(coupon.serving, coupon.passed ?? 0) - 1);
    const number = coupon.allocation === "waitlist" ? "" : this.say("entry.waiting", { position }); // a list's numbers count those who have left too
    const parts = entry.status === "waiting"
      ? [number, this.say(n ? "entry.ahead" : "entry.next", { n }), state === "sold_out" ? this.say("entry.sold_out") : ""]
      : [this.say(`entry.${entry.status}`), entry.status === "skipped" ? this.say(`refusal.${entry.reason}`, { n: coupon.points_cost }) : ""];
    return { tone: waits(entry) ? "info" : entry.status === "won" ? "good" : "warn", text: parts.join(" ").trim() };
  }
}
