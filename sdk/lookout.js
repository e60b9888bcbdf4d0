// Notices that a visitor has signed in at the shop while the page stays open, in a dialog or in another tab.

import { Doorbuster } from "./client.js";
import { unlessRefused } from "./http.js";
import { poll } from "./timers.js";

const askEvery = 2000;
// How long to go on asking: after anything that may end a sign-in, and after the shop was told to begin one.
const [afterActivity, afterInvitation] = [5000, 120000];

/** It asks the shop only when the visitor has done something, so a page that is left alone costs the shop nothing. */
export class Lookout {
  /** Whether the shop has given a token that the API accepts. */
  found = false;
  #source;
  #wanted;
  #until = 0;
  #url;

  /** @param {string} url The API's address. @param {(renew: boolean) => string | Promise<string>} source @param {() => boolean} wanted Whether the visitor is signed out. @param {AbortSignal} signal */
  constructor(url, source, wanted, signal) {
    this.#url = url;
    this.#source = source;
    this.#wanted = wanted;
    const stir = () => wanted() && this.#watch(afterActivity);
    for (const name of ["click", "submit", "focus", "visibilitychange", "storage"]) addEventListener(name, stir, { signal, capture: true });
    poll(askEvery, signal, () => performance.now() < this.#until && this.ask());
  }

  /** @param {number} time */
  #watch(time) {
    this.#until = Math.max(this.#until, performance.now() + time);
  }

  /** Says that the shop has been told to sign the visitor in. */
  expect() {
    this.#watch(afterInvitation);
  }

  /** Asks the shop now, and resolves to whether the visitor has signed in. */
  async ask() {
    if (this.found || !this.#wanted()) return this.found;
    /** @type {string | Promise<string> | undefined} */
    let token;
    const client = new Doorbuster({ url: this.#url, token: () => (token ??= this.#source(true)) });
    if (await client.get("/v1/me", { tries: 1 }).catch(unlessRefused)) this.found = true;
    return this.found;
  }
}
