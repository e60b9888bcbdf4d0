// The shopper's token, and its renewal.

import { Refusal } from "./http.js";
import { jitter, sleep } from "./timers.js";

/** @import { Clock } from "./clock.js" */
/** @import { Token } from "./types.js" */

const shortestLife = 10000; // a token with less to live is not renewed ahead

export class Login {
  #token;
  #clock;
  #timeout;
  /** @type {Promise<string> | undefined} */
  #bearer;
  /** When to ask for the next token, by the server's clock. */
  #renewAt = Infinity;

  /** @param {Token} token @param {Clock} clock @param {number} timeout */
  constructor(token, clock, timeout) {
    this.#token = token;
    this.#clock = clock;
    this.#timeout = timeout;
    this.given = Boolean(token);
    this.renewable = typeof token === "function";
  }

  /** The header for a request. @param {boolean} renew */
  async authorization(renew) {
    const source = this.#token;
    if (renew || !this.#bearer) {
      const late = sleep(this.#timeout).then(() => Promise.reject(new Refusal(0)));
      this.#bearer = typeof source === "string" ? Promise.resolve(source) : Promise.race([(async () => source(renew))(), late]);
      late.catch(() => {});
      this.#bearer.then((token) => this.#planRenewal(token), () => {});
    }
    const token = await this.#bearer.catch((error) => {
      this.#bearer = undefined;
      throw error instanceof Refusal && error.passing ? error : new Refusal(0);
    });
    if (!token) throw new Refusal(401, { reason: "unauthenticated", detail: "Nobody is signed in." });
    return { Authorization: `Bearer ${token}` };
  }

  /** Picks a random moment late in a token's life, so that a crowd that got its tokens together does not renew them together. @param {string} token */
  #planRenewal(token) {
    const life = expiryOf(token) - this.#clock.now();
    this.#renewAt = life > shortestLife ? this.#clock.now() + jitter(life * 0.6) : Infinity;
  }

  /** Replaces a token that will soon expire, so that no tap waits for that. If this fails, the old token serves until it is refused. */
  async renewAhead() {
    if (typeof this.#token !== "function" || this.#clock.now() < this.#renewAt) return;
    this.#renewAt = Infinity;
    const token = await this.#token(true);
    if (!(expiryOf(token) > this.#clock.now())) return;
    this.#bearer = Promise.resolve(token);
    this.#planRenewal(token);
  }
}

/** Returns a token function that asks a route of the shop. It gives "" if nobody is signed in there. @param {string} url @returns {() => Promise<string>} */
export const tokenAt = (url) => async () => {
  // A redirect to a login on another origin fails as a lost connection does, unless it is not followed.
  const response = await fetch(url, { cache: "no-store" }).catch(() => fetch(url, { cache: "no-store", redirect: "manual" }));
  const failure = new Refusal(response.status, null, response.headers.get("Retry-After"));
  if (response.status && failure.passing) throw failure;
  const text = response.ok ? (await response.text()).trim() : "";
  const token = text.startsWith("{") ? JSON.parse(text).token : text;
  return /^[\w.-]+$/.test(token ?? "") ? token : ""; // a login page is no token
};

/** What a JWT says, unchecked. @param {string} token @returns {{sub?: string, name?: string, exp?: number}} */
export function payloadOf(token) {
  try {
    const bytes = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)))) ?? {};
  } catch {
    return {};
  }
}

/** When a JWT expires, in milliseconds, or NaN if it does not say. @param {string} token */
const expiryOf = (token) => Number(payloadOf(token).exp) * 1000;
