// The API's routes, with their retries.

import { Clock } from "./clock.js";
import { Refusal, deadline, send, unlessRefused } from "./http.js";
import { Login } from "./login.js";
import { listen } from "./stream.js";
import { jitter, poll, sleep, sleepOffline } from "./timers.js";

/** @import { Claim, Entry, EventName, Extra, Me, Options, Shop, Status, Token } from "./types.js" */

const mostTries = 8;
const [firstWait, longestWait] = [500, 8000];
// The waits before a stream is opened again: after it has ended, after a busy server has refused it, and at most.
const [streamWait, busyStreamWait, longestStreamWait] = [1000, 15000, 120000];
const resetEvery = 15000; // for as long as there is no stream

/** @param {number} attempt */
const backOff = (attempt, atLeast = 0) => sleep(jitter(Math.max(atLeast, Math.min(longestWait, firstWait * 2 ** attempt))));

/** @param {string} coupon */
const couponPath = (coupon) => `/v1/coupons/${encodeURIComponent(coupon)}`;

/** @param {number} [points_cost] */
const priced = (points_cost) => (points_cost === undefined ? undefined : { points_cost });

/** The folder above this script's. It is not written as new URL(…, import.meta.url), which bundlers take for a file to include. */
const home = () => import.meta.url.replace(/[?#].*/, "").split("/").slice(0, -2).join("/");

export class Doorbuster {
  #clock = new Clock();
  #login;
  /** A key is kept until its outcome is known, so that no retry takes a second unit. @type {Map<string, string>} */
  #keys = new Map();

  /** @param {{url?: string, token?: Token | null, timeout?: number}} [options] url is by default where this script came from. */
  constructor({ url = home(), token, timeout = deadline } = {}) {
    this.url = url.replace(/\/$/, "");
    this.timeout = timeout;
    this.#login = new Login(token ?? "", this.#clock, timeout);
    /** Whether there is a token that has not been refused for good. */
    this.signedIn = this.#login.given;
  }

  /** The server's clock, in milliseconds. The device's own is used only until the first answer. */
  now() {
    return this.#clock.now();
  }

  /** Renews the token if it will soon expire. Each request does this too. */
  keepSignedIn() {
    this.#login.renewAhead().catch(() => {});
  }

  /**
   * Calls any route. It sends the request again for as long as that may help, and rejects with a Refusal.
   * @template T
   * @param {string} method @param {string} path @param {Options} [options]
   * @returns {Promise<{status: number, headers: Headers, body: T}>}
   */
  request(method, path, { body, headers, cache, ...options } = {}) {
    return this.#persist(options, async (authorization) => {
      const answer = await send(method, this.url + path, { body, cache, headers: { ...authorization, ...headers }, timeout: this.timeout });
      this.#clock.set(answer.headers.get("Date"));
      return answer;
    });
  }

  /** @template T @param {Options} options @param {(authorization: Record<string, string>) => Promise<T>} ask @returns {Promise<T>} */
  async #persist({ anonymous = !this.#login.given, tries = mostTries, offlineFor = 0, onDelay }, ask) {
    const patientUntil = Date.now() + offlineFor; // this clock runs on while the device sleeps
    this.keepSignedIn();
    for (let attempt = 0, renew = false, renewed = false; ; attempt++) {
      try {
        const authorization = anonymous ? {} : await this.#login.authorization(renew);
        renew = false;
        return await ask(authorization);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (error.status === 401 && !renewed && this.#login.renewable) {
          renew = renewed = true;
          continue;
        }
        if (error.status === 401) this.signedIn = false;
        const offline = globalThis.navigator?.onLine === false;
        const waits = offline && offlineFor > 0;
        if (!error.passing || (!waits && attempt + 1 >= tries)) throw error;
        onDelay?.(offline ? "offline" : "busy");
        if (waits) {
          attempt--; // a request that has not left the device is no try
          await sleepOffline(jitter(longestWait));
          if (Date.now() > patientUntil) throw error;
        } else await backOff(attempt, error.retryAfter);
      }
    }
  }

  /** @template T @param {string} path @param {Options} [options] @returns {Promise<T>} */
  async get(path, options) {
    return (await this.request("GET", path, options)).body;
  }

  /**
   * Reads the pages of a list that follow a first one. Without a first, it reads them all.
   * @template T @param {string} path @param {Options} [options] @param {{items: T[], next: string | null}} [first] @returns {Promise<T[]>}
   */
  async #all(path, options, first = { items: [], next: "" }) {
    const items = [...first.items];
    for (let cursor = first.next; cursor !== null; ) {
      /** @type {typeof first} */
      const page = await this.get(`${path}?limit=1000&cursor=${encodeURIComponent(cursor)}`, options);
      items.push(...page.items);
      cursor = page.next;
    }
    return items;
  }

  /** Sets the clock by statuses, and returns them. @template {Status} S @param {S[]} statuses */
  learn(statuses) {
    statuses.forEach((status) => this.#clock.set(status.now));
    return statuses;
  }

  /** Reads how a sale stands. That needs no token, and counts as no view. @param {string} coupon @param {Options} [options] @returns {Promise<Status>} */
  async status(coupon, options) {
    /** @type {Status} */
    const status = await this.get(`${couponPath(coupon)}?poll=true`, { anonymous: true, ...options });
    return this.learn([status])[0];
  }

  /**
   * Counts a view for the shop's funnel. A user's view has the URL and the headers of their claim,
   * so the browser sends that claim's preflight now, and not in the second in which the sale opens.
   * @param {string} coupon @param {{anonymous?: boolean}} [options]
   */
  async view(coupon, { anonymous = !this.signedIn } = {}) {
    const counted = anonymous
      ? this.request("POST", `${couponPath(coupon)}/views`, { tries: 1, anonymous })
      : this.request("HEAD", `${couponPath(coupon)}/claims`, { tries: 1, headers: { "Idempotency-Key": "none" } });
    await counted.catch(unlessRefused);
  }

  /**
   * Claims one unit, or all of a quantity. After a passing Refusal, calling it again repeats the same claim.
   * pointsCost is the price of a unit that the user was shown. If the coupon has another by now, the refusal is price_changed.
   * @param {string} coupon @param {Options & {quantity?: number, pointsCost?: number}} [options] @returns {Promise<Claim>}
   */
  async claim(coupon, { quantity = 1, pointsCost, ...options } = {}) {
    const body = quantity === 1 ? priced(pointsCost) : { quantity, ...priced(pointsCost) };
    const key = this.#keys.get(coupon) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#keys.set(coupon, key);
    try {
      // A repeat waits for the ledger as polling would, and also makes up for a claim that was lost unconfirmed.
      for (let attempt = 0; attempt < mostTries; attempt++) {
        /** @type {{status: number, body: Claim}} */
        const answer = await this.request("POST", `${couponPath(coupon)}/claims`, { ...options, body, headers: { "Idempotency-Key": key } });
        if (answer.status !== 202) {
          this.#keys.delete(coupon);
          return answer.body;
        }
        options.onDelay?.("confirming");
        await backOff(attempt);
      }
      throw new Refusal(503, { detail: "The claim is not confirmed yet." });
    } catch (error) {
      if (error instanceof Refusal && !error.passing && error.status !== 401) this.#keys.delete(coupon);
      throw error;
    }
  }

  /** Makes the next claim of a coupon a new one. Call it when the wallet shows that a claim went through whose answer was lost. @param {string} coupon */
  settle(coupon) {
    this.#keys.delete(coupon);
  }

  /** Enters a line, a raffle or a waiting list. The entry will cost pointsCost at most. @param {string} coupon @param {Options & {pointsCost?: number}} [options] @returns {Promise<Entry>} */
  async enter(coupon, { pointsCost, ...options } = {}) {
    return (await this.request("POST", `${couponPath(coupon)}/entries`, { ...options, body: priced(pointsCost) })).body;
  }

  /** @param {string} coupon @param {Options} [options] @returns {Promise<Entry>} */
  async withdraw(coupon, options) {
    return (await this.request("DELETE", `/v1/me/entries/${encodeURIComponent(coupon)}`, options)).body;
  }

  /** All the user's claims, newest first. @param {Options} [options] @returns {Promise<Claim[]>} */
  wallet(options) {
    return this.#all("/v1/me/claims", options);
  }

  /** @param {Options} [options] @returns {Promise<Entry[]>} */
  entries(options) {
    return this.#all("/v1/me/entries", options);
  }

  /** Reads all of the user's claims and entries, with the extras. For most users that takes one request. @param {Extra[]} [extras] @param {Options & {coupons?: string[]}} [options] coupons names unlisted ones for early_access. @returns {Promise<Me>} */
  async me(extras = [], { coupons = [], ...options } = {}) {
    const asked = [extras.length && `with=${extras.join()}`, coupons.length && `coupons=${coupons.map(encodeURIComponent).join()}`].filter(Boolean);
    /** @type {Omit<Me, "claims" | "entries"> & {claims: {items: Claim[], next: string | null}, entries: {items: Entry[], next: string | null}}} */
    const me = await this.get(asked.length ? `/v1/me?${asked.join("&")}` : "/v1/me", options);
    return { ...me, entries: await this.#all("/v1/me/entries", options, me.entries), claims: await this.#all("/v1/me/claims", options, me.claims) };
  }

  /** Reads the shop's settings and words. @param {readonly string[]} [languages] @returns {Promise<Shop>} */
  shop(languages = navigator.languages) {
    return this.get(`/sdk/shop.json?lang=${encodeURIComponent(languages.join())}`, { anonymous: true, cache: "default", tries: Infinity });
  }

  /**
   * Follows the user's events until signal aborts. A new connection goes on where the last one ended. "reset" says to read
   * everything afresh: it comes when there is no place to go on from, and now and then for as long as no stream is to be had.
   * @param {(name: EventName, data: unknown) => void} hear @param {AbortSignal} [signal]
   * @param {{id: string}} [place] The id to go on from, such as the last_event_id of me(). Each event moves it on.
   */
  async follow(hear, signal, place = { id: "" }) {
    let [open, failures] = [false, 0];
    /** @param {Record<string, string>} frame */
    const heard = ({ id, event, data }) => {
      if (!id) return;
      const fresh = !place.id;
      [open, failures, place.id] = [true, 0, id];
      if (fresh) hear("reset", {});
      if (event) hear(/** @type {EventName} */ (event), JSON.parse(data));
    };
    /** @param {Record<string, string>} authorization */
    const connect = (authorization) =>
      listen(`${this.url}/v1/me/events`, { headers: { ...authorization, "Last-Event-ID": place.id }, timeout: this.timeout, signal }, heard);
    poll(resetEvery, signal, () => open || !this.signedIn || hear("reset", {}));
    while (this.signedIn && !signal?.aborted) {
      let [wait, atLeast] = [streamWait, 0];
      await this.#persist({ tries: 1 }, connect).catch((refusal) => {
        unlessRefused(refusal);
        if (refusal.status === 429 || refusal.status === 503) wait = busyStreamWait;
        atLeast = refusal.retryAfter;
      });
      open = false;
      await sleep(jitter(Math.max(atLeast, Math.min(longestStreamWait, wait * 2 ** failures++))));
    }
  }
}
