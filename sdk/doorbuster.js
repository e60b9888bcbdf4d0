// Doorbuster's client for browsers. Doorbuster makes the requests, with their deadlines and
// retries. Shopper keeps what one person sees up to date, and puts it into words.

/**
 * @typedef {object} Status
 * @property {string} id
 * @property {string} name
 * @property {string} description
 * @property {"upcoming" | "open" | "paused" | "sold_out" | "ended"} state
 * @property {boolean} [paused]
 * @property {number} remaining
 * @property {number} held
 * @property {number} points_cost
 * @property {number} per_user_limit
 * @property {string | null} starts_at
 * @property {string | null} ends_at
 * @property {string | null} valid_until
 * @property {string} [next_round_at]
 * @property {string} [round_started_at]
 * @property {number} [round_limit]
 * @property {"first_come" | "line" | "raffle" | "waitlist"} allocation
 * @property {number} entrants
 * @property {number} serving
 * @property {string} [entries_open_at]
 * @property {string} [entries_close_at]
 * @property {string} now
 *
 * @typedef {object} Claim
 * @property {string} id Also the order number.
 * @property {string} coupon_id
 * @property {"pending" | "held" | "confirmed" | "redeemed" | "rejected" | "expired" | "cancelled"} status
 * @property {string} claimed_at
 * @property {string} [code]
 * @property {Record<string, string>} [details]
 * @property {string} [reason]
 * @property {string} [expires_at]
 * @property {string} [valid_until]
 *
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} coupon_id
 * @property {"entered" | "waiting" | "won" | "lost" | "skipped" | "withdrawn"} status
 * @property {number | null} [position]
 * @property {string | null} [reason]
 *
 * @typedef {object} Shop What the shop has set, and the words of one language.
 * @property {string} lang
 * @property {Record<string, string | Record<string, string>>} words
 * @property {string} name
 * @property {string} color
 * @property {string} pay_url
 * @property {string} sign_in_url
 * @property {string} time_zone
 * @property {boolean} check_in
 * @property {boolean} nearby
 *
 * @typedef {string | ((renew: boolean) => string | Promise<string>)} Token A function is asked again before its token expires, and when it is refused.
 * @typedef {"busy" | "offline" | "confirming"} Delay
 * @typedef {{tone: "good" | "info" | "warn" | "bad" | "plain", text: string}} Message
 * @typedef {{body?: object, headers?: Record<string, string>, anonymous?: boolean, tries?: number, onDelay?: (why: Delay) => void}} Options
 */

const deadline = 6000;
const mostTries = 8;
const [firstWait, longestWait] = [500, 8000];
const pollEvery = 4000;
const rereadEvery = 60000; // in case a stream has gone silent
const shortestLife = 10000; // a token with less to live is not renewed ahead
const tapRest = 1200; // a second tap sooner than this is half of a double tap

/** @param {number} ms */
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Spreads a wait, so that a crowd does not come back all at once. @param {number} ms */
export const jitter = (ms) => ms * (1 + Math.random() / 2);

/**
 * Words a valid_until as the day that it ends, with a time only where it falls within the reader's day.
 * A day that ends at midnight UTC keeps its date where that is the next morning.
 * @param {string} until @param {string} [language]
 */
export function lastDay(until, language) {
  const [end, last] = [new Date(until), new Date(Date.parse(until) - 1)];
  if (last.getDate() !== end.getDate()) return last.toLocaleDateString(language, { dateStyle: "long" });
  if (last.getUTCDate() !== end.getUTCDate() && end.getTimezoneOffset() < 0) return last.toLocaleDateString(language, { dateStyle: "long", timeZone: "UTC" });
  return end.toLocaleString(language, { dateStyle: "long", timeStyle: "short" });
}

/** @param {number} attempt */
const backOff = (attempt, atLeast = 0) => sleep(jitter(Math.max(atLeast, Math.min(longestWait, firstWait * 2 ** attempt))));

/** A problem that the API answered with. Status 0 means that no answer of the API's came. */
export class Refusal extends Error {
  /** @param {number} status @param {{reason?: string, detail?: string, code?: string, field?: string} | null} [problem] @param {string | null} [retryAfter] */
  constructor(status, problem, retryAfter) {
    super(problem?.detail ?? "The server cannot be reached. Check your connection and try again.");
    this.status = status;
    this.reason = problem?.reason ?? "unavailable";
    this.problem = problem;
    this.retryAfter = Number(retryAfter) * 1000 || 0;
  }

  /** Whether to send the same request again. Its outcome may be unknown. */
  get passing() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/** Lets a bug through, and swallows a refusal. @param {unknown} error */
export function unlessRefused(error) {
  if (!(error instanceof Refusal)) throw error;
}

/**
 * Sends one request, within a deadline.
 * @template T
 * @param {string} method @param {string | URL} url @param {{body?: object, headers?: Record<string, string>, timeout?: number}} [options]
 * @returns {Promise<{status: number, headers: Headers, body: T}>}
 */
export async function send(method, url, { body, headers, timeout = deadline } = {}) {
  let response, answer;
  try {
    // A public answer must not come from the cache, which would set the clock and the stock back. The API forbids caching
    // of the others itself, and "no-store" would make the browser send a preflight ahead of each of them.
    const cache = headers?.Authorization ? "default" : "no-store";
    response = await fetch(url, { method, headers, body: JSON.stringify(body), cache, signal: AbortSignal.timeout(timeout) });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    // What is not JSON comes from something in between, such as a proxy or a hotel's portal.
    throw new Refusal(0, null, response?.headers.get("Retry-After"));
  }
  if (!response.ok) throw new Refusal(response.status, answer, response.headers.get("Retry-After"));
  return { status: response.status, headers: response.headers, body: answer };
}

export class Doorbuster {
  #token;
  /** @type {Promise<string> | undefined} */
  #bearer;
  /** When to ask for the next token, by the server's clock. */
  #renewAt = Infinity;
  #offset = -Infinity;
  /** A key is kept until its outcome is known, so that no retry takes a second unit. @type {Map<string, string>} */
  #keys = new Map();

  /** @param {{url?: string, token?: Token | null, timeout?: number}} [options] url is by default where this script came from. */
  constructor({ url = new URL("..", import.meta.url).href, token, timeout = deadline } = {}) {
    this.url = url.replace(/\/$/, "");
    this.timeout = timeout;
    this.#token = token;
    /** Whether there is a token that has not been refused for good. */
    this.signedIn = Boolean(token);
  }

  /** The server's clock, in milliseconds. The device's own is used only until the first answer. */
  now() {
    return this.#offset > -Infinity ? performance.now() + this.#offset : Date.now();
  }

  /** A reading can only be late, by the network or a cache, so the furthest ahead is the best. @param {string | null} time */
  #setClock(time) {
    this.#offset = Math.max(this.#offset, Date.parse(time ?? "") - performance.now() || -Infinity);
  }

  /** @param {boolean} renew */
  async #authorization(renew) {
    const source = this.#token ?? "";
    if (renew || !this.#bearer) {
      const late = sleep(this.timeout).then(() => Promise.reject(new Refusal(0)));
      this.#bearer = typeof source === "string" ? Promise.resolve(source) : Promise.race([(async () => source(renew))(), late]);
      late.catch(() => {});
      this.#bearer.then((token) => this.#planRenewal(token), () => {});
    }
    try {
      return { Authorization: `Bearer ${await this.#bearer}` };
    } catch {
      this.#bearer = undefined;
      throw new Refusal(0);
    }
  }

  /** Picks a random moment late in a token's life, so that a crowd that got its tokens together does not renew them together. @param {string} token */
  #planRenewal(token) {
    const life = expiryOf(token) - this.now();
    this.#renewAt = life > shortestLife ? this.now() + jitter(life * 0.6) : Infinity;
  }

  /** Replaces a token that will soon expire, so that no tap waits for that. If this fails, the old token serves until it is refused. */
  async #renewAhead() {
    if (typeof this.#token !== "function" || this.now() < this.#renewAt) return;
    this.#renewAt = Infinity;
    const token = await this.#token(true);
    if (!(expiryOf(token) > this.now())) return;
    this.#bearer = Promise.resolve(token);
    this.#planRenewal(token);
  }

  /**
   * Calls any route. It sends the request again for as long as that may help, and rejects with a Refusal.
   * @template T
   * @param {string} method @param {string} path @param {Options} [options]
   * @returns {Promise<{status: number, headers: Headers, body: T}>}
   */
  async request(method, path, { body, headers, anonymous = !this.#token, tries = mostTries, onDelay } = {}) {
    this.#renewAhead().catch(() => {});
    for (let attempt = 0, renew = false, renewed = false; ; attempt++) {
      try {
        const authorization = anonymous ? {} : await this.#authorization(renew);
        renew = false;
        const answer = await send(method, this.url + path, { body, headers: { ...authorization, ...headers }, timeout: this.timeout });
        this.#setClock(answer.headers.get("Date"));
        return answer;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (error.status === 401 && !renewed && typeof this.#token === "function") {
          renew = renewed = true;
          continue;
        }
        if (error.status === 401) this.signedIn = false;
        if (!error.passing || attempt + 1 >= tries) throw error;
        onDelay?.(globalThis.navigator?.onLine === false ? "offline" : "busy");
        await backOff(attempt, error.retryAfter);
      }
    }
  }

  /** @template T @param {string} path @param {Options} [options] @returns {Promise<T>} */
  async get(path, options) {
    return (await this.request("GET", path, options)).body;
  }

  /** Reads every page of a list. @template T @param {string} path @param {Options} [options] @returns {Promise<T[]>} */
  async #all(path, options) {
    const items = [];
    for (let /** @type {string | null} */ cursor = ""; cursor !== null; ) {
      /** @type {{items: T[], next: string | null}} */
      const page = await this.get(`${path}?limit=1000&cursor=${encodeURIComponent(cursor)}`, options);
      items.push(...page.items);
      cursor = page.next;
    }
    return items;
  }

  /** Sets the clock by statuses, and returns them. @template {Status} S @param {S[]} statuses */
  learn(statuses) {
    statuses.forEach((status) => this.#setClock(status.now));
    return statuses;
  }

  /** Reads how a sale stands. That needs no token, and counts as no view. @param {string} coupon @param {Options} [options] @returns {Promise<Status>} */
  async status(coupon, options) {
    /** @type {Status} */
    const status = await this.get(`${couponPath(coupon)}?poll=true`, { anonymous: true, ...options });
    return this.learn([status])[0];
  }

  /** Counts a view for the shop's funnel. @param {string} coupon */
  async view(coupon) {
    await this.request("POST", `${couponPath(coupon)}/views`, { tries: 1 }).catch(unlessRefused);
  }

  /**
   * Claims one unit. After a passing Refusal, calling it again repeats the same claim.
   * @param {string} coupon @param {Options} [options] @returns {Promise<Claim>}
   */
  async claim(coupon, options) {
    const key = this.#keys.get(coupon) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#keys.set(coupon, key);
    try {
      // A repeat waits for the ledger as polling would, and also makes up for a claim that was lost unconfirmed.
      for (let attempt = 0; attempt < mostTries; attempt++) {
        /** @type {{status: number, body: Claim}} */
        const answer = await this.request("POST", `${couponPath(coupon)}/claims`, { ...options, headers: { "Idempotency-Key": key } });
        if (answer.status !== 202) {
          this.#keys.delete(coupon);
          return answer.body;
        }
        options?.onDelay?.("confirming");
        await backOff(attempt);
      }
      throw new Refusal(503, { detail: "The claim is not confirmed yet." });
    } catch (error) {
      if (error instanceof Refusal && !error.passing && error.status !== 401) this.#keys.delete(coupon);
      throw error;
    }
  }

  /** Enters a line, a raffle or a waiting list. @param {string} coupon @param {Options} [options] @returns {Promise<Entry>} */
  async enter(coupon, options) {
    return (await this.request("POST", `${couponPath(coupon)}/entries`, options)).body;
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

  /** Reads the shop's settings and words. @param {readonly string[]} [languages] @returns {Promise<Shop>} */
  shop(languages = navigator.languages) {
    return this.get(`/sdk/shop.json?lang=${encodeURIComponent(languages.join())}`, { anonymous: true, tries: Infinity });
  }

  /**
   * Follows the user's events until signal aborts. "reset" says to read everything afresh: it
   * comes with each new connection, and in place of events for as long as none is to be had.
   * @param {(name: "claim" | "entry" | "notice" | "points" | "reset", data: unknown) => void} hear @param {AbortSignal} [signal]
   */
  async follow(hear, signal) {
    for (let failures = 0; this.signedIn && !signal?.aborted; await sleep(jitter(Math.min(30000, 1000 * 2 ** failures)))) {
      const opened = await this.#listen(hear, signal).catch(unlessRefused);
      failures = opened ? 0 : failures + 1;
      if (!opened) hear("reset", {});
    }
  }

  /** @param {Parameters<Doorbuster["follow"]>[0]} hear @param {AbortSignal} [signal] @returns {Promise<boolean>} whether it had opened */
  async #listen(hear, signal) {
    /** @type {{body: {ticket: string}}} */
    const { body } = await this.request("POST", "/v1/me/events/tickets", { tries: 1 });
    const source = new EventSource(`${this.url}/v1/me/events?ticket=${encodeURIComponent(body.ticket)}`);
    for (const name of /** @type {const} */ (["claim", "entry", "notice", "points", "reset"])) {
      source.addEventListener(name, (event) => hear(name, JSON.parse(event.data)));
    }
    let opened = false;
    source.onopen = () => {
      opened = true;
      hear("reset", {});
    };
    await new Promise((end) => {
      source.onerror = end;
      signal?.addEventListener("abort", end);
      sleep(this.timeout).then(() => (opened && !signal?.aborted) || end(null));
    });
    source.close(); // by itself it would come back with a ticket that has run out
    return opened;
  }
}

/** When a JWT expires, in milliseconds, or NaN if it does not say. @param {string} token */
function expiryOf(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).exp * 1000;
  } catch {
    return NaN;
  }
}

/** @param {string} coupon */
const couponPath = (coupon) => `/v1/coupons/${encodeURIComponent(coupon)}`;

/**
 * Runs step again and again while the page is visible, until signal aborts. A refusal only delays it.
 * @param {number} every @param {AbortSignal | null | undefined} signal @param {() => unknown} step @param {(refusal: Refusal) => void} [failed]
 */
export async function poll(every, signal, step, failed) {
  for (await sleep(jitter(every)); !signal?.aborted; await sleep(jitter(every))) {
    try {
      if (!globalThis.document?.hidden) await step();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      failed?.(error);
      await sleep(error.retryAfter);
    }
  }
}

/** @param {Entry} [entry] */
const waits = (entry) => entry?.status === "entered" || entry?.status === "waiting";

/** A cancelled claim whose code was shown still counts toward the limit. @param {Claim} claim */
const counts = (claim) => !["rejected", "expired", "cancelled"].includes(claim.status) || Boolean(claim.code);

/**
 * One person's view of a shop. It fires "change" whenever it has learnt something. What it says of a
 * deal or a claim is worked out from the present state each time, so nothing stays on show that has stopped being true.
 */
export class Shopper extends EventTarget {
  /** @type {Map<string, Status>} */
  coupons = new Map();
  /** @type {Map<string, Claim>} */
  claims = new Map();
  /** By coupon. @type {Map<string, Entry>} */
  entries = new Map();
  /** @type {"loading" | "loaded" | "failed"} */
  wallet = "loading";
  /** What to read again when the user's things may have changed, beside claims and entries. @type {(() => Promise<unknown>)[]} */
  readers = [];
  /** A refusal holds for as long as what it was about stays the same. @type {Map<string, {delay?: Delay | "sending", refusal?: Refusal, about?: string, restUntil?: number}>} */
  #taps = new Map();
  #changes = 0; // of claims and entries, so that an older reading does not undo one
  #nextPlaceRead = 0;

  /** @param {Doorbuster} client @param {Shop} shop */
  constructor(client, shop) {
    super();
    this.client = client;
    this.shop = shop;
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** Keeps the user's things up to date until signal aborts. Each event of the stream is fired too. @param {AbortSignal} [signal] */
  follow(signal) {
    const refresh = () => this.refresh();
    this.client.follow((name, detail) => {
      this.dispatchEvent(new CustomEvent(name, { detail }));
      refresh();
    }, signal);
    poll(rereadEvery, signal, refresh);
    poll(pollEvery, signal, () => this.wallet === "failed" && refresh());
    document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
    return refresh();
  }

  /** Reads the user's things. */
  async refresh() {
    if (!this.client.signedIn) return this.changed();
    const begun = ++this.#changes;
    const own = async () => {
      try {
        const [claims, entries] = await Promise.all([this.client.wallet({ tries: 1 }), this.client.entries({ tries: 1 })]);
        if (begun !== this.#changes) return;
        this.claims = new Map(claims.map((claim) => [claim.id, claim]));
        this.entries = new Map(entries.map((entry) => [entry.coupon_id, entry]));
        this.wallet = "loaded";
      } catch (error) {
        unlessRefused(error);
        if (begun === this.#changes) this.wallet = "failed";
      }
    };
    await Promise.all([own, ...this.readers].map((read) => read().catch(unlessRefused).then(() => this.changed())));
  }

  /** Keeps statuses, and returns them. @template {Status} S @param {S[]} statuses */
  learn(statuses) {
    for (const status of this.client.learn(statuses)) {
      if (!(Date.parse(this.coupons.get(status.id)?.now ?? "") > Date.parse(status.now))) this.coupons.set(status.id, status);
    }
    return statuses;
  }

  /** Reads one coupon's status. @param {string} id */
  async look(id) {
    const [status] = this.learn([await this.client.status(id, { tries: 1 })]);
    this.changed();
    return status;
  }

  /**
   * Does what a deal's button offers. It resolves to the outcome, or to nothing for a tap that does not count.
   * @param {string} id @param {"claim" | "enter" | "withdraw"} action
   * @returns {Promise<{claim?: Claim, entry?: Entry, refusal?: Refusal}>}
   */
  async tap(id, action) {
    if (this.#resting(id)) return {};
    const onDelay = (/** @type {Delay | "sending"} */ delay) => {
      this.#taps.set(id, { delay });
      this.changed();
    };
    onDelay("sending");
    /** @type {{claim?: Claim, entry?: Entry, refusal?: Refusal}} */
    const outcome = {};
    try {
      if (action === "claim") outcome.claim = await this.client.claim(id, { onDelay });
      else outcome.entry = await this.client[action](id, { onDelay });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      outcome.refusal = error;
    }
    const { claim, entry, refusal } = outcome;
    // The claim's event may have come before its answer, and is then the later word.
    if (claim && !this.claims.has(claim.id)) this.claims.set(claim.id, claim);
    if (entry) this.entries.set(id, entry);
    this.#taps.set(id, { refusal, about: this.#about(id), restUntil: performance.now() + (refusal ? 0 : tapRest) });
    this.changed();
    if (refusal) this.look(id).catch(unlessRefused);
    if (refusal?.status !== 409 || refusal.reason === "limit_reached") this.refresh(); // not for each of a sold-out crowd
    return outcome;
  }

  /** @param {string} id */
  #resting(id) {
    const tap = this.#taps.get(id);
    return Boolean(tap?.delay) || performance.now() < (tap?.restUntil ?? 0);
  }

  /** The user's points, if a reader keeps them here. @type {number | undefined} */
  balance;

  /** @param {string} id */
  #about(id) {
    const coupon = this.coupons.get(id);
    return [coupon && this.#state(coupon), this.balance, ...[...this.claims.values()].map((claim) => claim.id + claim.status).sort()].join();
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
    return this.client.now() >= Date.parse(time ?? "");
  }

  /** @param {string} until */
  #countdown(until) {
    const seconds = Math.max(0, Math.ceil((Date.parse(until) - this.client.now()) / 1000));
    const [n, clock] = [Math.floor(seconds / 86400), new Date(seconds * 1000).toISOString().slice(11, 19)];
    return n ? this.say("days", { n, clock }) : clock;
  }

  /** The clock opens and ends a sale, so that nobody waits for the next reading. @param {Status} coupon */
  #state(coupon) {
    if (coupon.state === "ended" || this.#reached(coupon.ends_at) || this.#reached(coupon.valid_until)) return "ended";
    const opens = coupon.next_round_at ?? (coupon.state === "upcoming" ? coupon.starts_at : null);
    if (!this.#reached(opens)) return coupon.state;
    return coupon.paused ? "paused" : "open";
  }

  /**
   * What to show of a claim.
   * @param {Claim} claim
   * @returns {Message & {label: string, code?: string, details: string[][], notes: string[], payURL?: string}}
   */
  describeClaim(claim) {
    /** @type {Claim["status"] | "outdated"} */
    let status = claim.status;
    if (status === "held" && this.#reached(claim.expires_at)) status = "expired";
    if (status === "confirmed" && this.#reached(claim.valid_until)) status = "outdated";
    /** @type {Record<string, Message["tone"]>} */
    const tones = { pending: "info", held: "good", confirmed: "good", redeemed: "plain" };
    const [usable, held] = [status === "confirmed", status === "held"];
    const notes = [
      held && claim.expires_at && this.say("pay_within", { time: this.#countdown(claim.expires_at) }),
      (held || (usable && !claim.code)) && this.say("order_number", { id: claim.id }),
      usable && claim.valid_until && this.say("valid_until", { time: lastDay(claim.valid_until, this.shop.lang) }),
    ];
    return {
      tone: tones[status] ?? "warn",
      label: this.say(`status.${status}`) || status,
      text: (status === "rejected" && this.say(`refusal.${claim.reason}`)) || this.say(usable && claim.code ? "claim.code" : `claim.${status}`, { code: claim.code ?? "" }),
      code: usable ? claim.code : undefined,
      details: usable ? Object.entries(claim.details ?? {}) : [],
      notes: notes.filter((note) => typeof note === "string"),
      payURL: (held && this.shop.pay_url.replaceAll("{claim}", claim.id).replaceAll("{coupon}", claim.coupon_id)) || undefined,
    };
  }

  /** What to show of a deal whose status has been read. @param {Status} coupon */
  describeDeal(coupon) {
    const state = this.#state(coupon);
    const own = [...this.claims.values()].filter((claim) => claim.coupon_id === coupon.id).sort((a, b) => Date.parse(b.claimed_at) - Date.parse(a.claimed_at));
    const entry = this.entries.get(coupon.id)?.status === "withdrawn" ? undefined : this.entries.get(coupon.id);
    const claim = own.length ? this.describeClaim(own[0]) : undefined;
    const [label, action] = this.#offer(coupon, state, own.filter(counts), entry);
    const tap = this.#taps.get(coupon.id);
    return {
      state,
      badge: this.say(`state.${state}`),
      price: coupon.points_cost ? this.say("price", { n: coupon.points_cost }) : "",
      supply: this.#supply(coupon, state),
      timer: this.#timer(coupon, state),
      button: tap?.delay ? this.say("sending") : label,
      action: this.#resting(coupon.id) ? undefined : action,
      mayWithdraw: waits(entry),
      resting: this.#resting(coupon.id),
      message: this.#ofTap(coupon.id) ?? (waits(entry) || !claim ? this.#place(coupon, state, entry) : claim),
      claim,
    };
  }

  /** @param {Status} coupon @param {Status["state"]} state */
  #supply({ held, remaining, next_round_at }, state) {
    if (state === "sold_out") return held ? this.say("unpaid", { n: held }) : "";
    if (state === "ended" || (next_round_at && !remaining)) return "";
    return this.say(state === "upcoming" ? "on_offer" : "left", { n: remaining });
  }

  /** @param {Status} coupon @param {Status["state"]} state */
  #timer(coupon, state) {
    const opens = coupon.next_round_at ?? coupon.starts_at;
    if (state === "upcoming" && opens) return this.say(coupon.paused ? "paused_ahead" : "opens_in", { time: this.#countdown(opens) });
    if (state === "sold_out" && coupon.next_round_at) return this.say("next_round", { time: this.#countdown(coupon.next_round_at) });
    return state === "open" && coupon.ends_at ? this.say("ends_in", { time: this.#countdown(coupon.ends_at) }) : "";
  }

  /**
   * @param {Status} coupon @param {Status["state"]} state @param {Claim[]} own @param {Entry} [entry]
   * @returns {[label: string, action?: "claim" | "enter"]}
   */
  #offer(coupon, state, own, entry) {
    const { allocation, round_started_at: round = "" } = coupon;
    const drawn = allocation === "line" || allocation === "raffle";
    const ofRound = this.#reached(coupon.next_round_at) ? [] : own.filter((claim) => Date.parse(claim.claimed_at) >= Date.parse(round));
    if (own.length >= (drawn ? 1 : coupon.per_user_limit) || ofRound.length >= (coupon.round_limit ?? Infinity)) {
      return [this.say(own.every((claim) => claim.status === "cancelled") ? "offer.used_up" : "offer.in_wallet")];
    }
    if (waits(entry)) return [this.say("offer.entered")];
    if (state !== "ended" && (drawn || (allocation === "waitlist" && state === "sold_out" && !entry))) {
      if (entry) return [this.say("offer.had_turn")];
      if (this.#reached(coupon.entries_close_at)) return [this.say("offer.entries_closed")];
      if (coupon.entries_open_at && !this.#reached(coupon.entries_open_at)) return [this.say("offer.entries_later")];
      return [this.say(`offer.${allocation}`), "enter"];
    }
    if (state !== "open") return [this.say(`offer.${state}`)];
    return [this.say(`offer.${own.length ? "another" : "claim"}${coupon.points_cost ? "_for" : ""}`, { n: coupon.points_cost }), "claim"];
  }

  /** @param {string} id @returns {Message | undefined} */
  #ofTap(id) {
    const { delay, refusal, about, restUntil = 0 } = this.#taps.get(id) ?? {};
    if (delay && delay !== "sending") return { tone: "info", text: this.say(`delay.${delay}`) };
    if (!refusal || (about !== this.#about(id) && refusal.reason !== this.coupons.get(id)?.state)) return undefined;
    // A sale can open again between two readings that both find it open.
    const ofState = ["paused", "sold_out", "not_started", "ended"].includes(refusal.reason);
    if (ofState && this.coupons.get(id)?.state === "open" && performance.now() > restUntil + 1500) return undefined;
    return { tone: refusal.passing ? "bad" : "warn", text: (!refusal.passing && this.say(`refusal.${refusal.reason}`)) || this.say("refusal.unavailable") };
  }

  /** @param {Status} coupon @param {Status["state"]} state @param {Entry} [entry] @returns {Message | undefined} */
  #place(coupon, state, entry) {
    if (!entry) return undefined;
    if (entry.status === "entered" && state !== "upcoming") {
      this.#readPlace();
      return { tone: "info", text: this.say("entry.drawing") };
    }
    const position = entry.position ?? 0;
    const n = Math.max(0, position - coupon.serving - 1);
    const parts = entry.status === "waiting"
      ? [this.say("entry.waiting", { position }), this.say(n ? "entry.ahead" : "entry.next", { n }), state === "sold_out" ? this.say("entry.sold_out") : ""]
      : [this.say(`entry.${entry.status}`), entry.status === "skipped" ? this.say(`refusal.${entry.reason}`) : ""];
    return { tone: waits(entry) ? "info" : entry.status === "won" ? "good" : "warn", text: parts.join(" ").trim() };
  }

  /** The draw sends no event. After it the place is read once, and followed through the public status. */
  #readPlace() {
    if (performance.now() < this.#nextPlaceRead) return;
    this.#nextPlaceRead = performance.now() + jitter(pollEvery);
    this.refresh();
  }
}

/** Black or white, whichever can be read on a colour like #1a7f64. @param {string} color */
export function inkOn(color) {
  const [red, green, blue] = [1, 3, 5].map((at) => ((parseInt(color.slice(at, at + 2), 16) / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
}
