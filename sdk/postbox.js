// The requests by which a guest proves an e-mail address. None is repeated unasked, since each sends a mail or uses up a try.

import { Refusal, send } from "./http.js";
import { solve } from "./proof.js";

/** @import { Challenge } from "./proof.js" */

const mailDeadline = 15000; // the API answers only once the mail server has, and waits 9 seconds for that
const pinLife = 15 * 60000;
const awaitedKey = "doorbuster.awaited";

export class Postbox {
  #url;
  /** @type {Promise<string> | undefined} */
  #proof;

  /** @param {string} url The API's address. */
  constructor(url) {
    this.#url = `${url}/v1/guests`;
  }

  /** The address to which this tab has had a PIN sent, or "". A phone may reload the page while its owner reads the mail. */
  get awaited() {
    try {
      const { email, until } = JSON.parse(sessionStorage.getItem(awaitedKey) ?? "{}");
      return Date.now() < until ? String(email) : "";
    } catch {
      return "";
    }
  }

  set awaited(email) {
    try {
      if (email) sessionStorage.setItem(awaitedKey, JSON.stringify({ email, until: Date.now() + pinLife }));
      else sessionStorage.removeItem(awaitedKey);
    } catch {
      // Without storage, a reload starts at the address again.
    }
  }

  /** Starts on a proof, so that it is ready by the time the address has been typed. */
  prepare() {
    this.#proof ??= this.#prove().catch(() => "");
  }

  async #prove() {
    /** @type {{body: Challenge}} */
    const { body } = await send("GET", `${this.#url}/challenge`);
    return solve(body);
  }

  /** Has a PIN mailed, and resolves to the form of the address to which it went. @param {{email: string, coupon_id: string, language: string}} signIn */
  async mail(signIn) {
    const prepared = this.#proof;
    this.#proof = undefined;
    /** @param {string} proof @returns {Promise<{body: {email: string}}>} */
    const ask = (proof) => send("POST", `${this.#url}/sign-ins`, { body: { ...signIn, proof }, timeout: mailDeadline });
    const { body } = await ask((await prepared) || (await this.#prove())).catch(async (error) => {
      if (!(error instanceof Refusal && error.reason === "expired")) throw error;
      return ask(await this.#prove()); // the form was left open for longer than a proof lasts
    });
    return (this.awaited = body.email);
  }

  /** Resolves to the guest's token. @param {string} email @param {string} pin */
  async redeem(email, pin) {
    /** @type {{body: {token: string}}} */
    const { body } = await send("POST", `${this.#url}/tokens`, { body: { email, pin }, timeout: mailDeadline });
    this.awaited = "";
    return body.token;
  }
}
