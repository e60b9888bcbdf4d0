// A guest's token, which all the deals and tabs of one site share.

import { payloadOf } from "./login.js";

/** @import { Shopper } from "./shopper.js" */
/** @import { SignIn } from "./types.js" */

export class Guest {
  /** Whether the API has refused the last token. */
  ended = false;
  #key;
  /** The token is here only where the browser lets the page store nothing. */
  #unstored = "";
  #failedLoads = 0;

  /** @param {string} url The API's address. */
  constructor(url) {
    this.#key = `doorbuster.guest ${new URL(`${url}/`, location.href)}`;
  }

  /** The token, or "". Another tab may change it at any time. The API alone says whether it has expired. */
  get token() {
    try {
      return this.#unstored || (localStorage.getItem(this.#key) ?? "");
    } catch {
      return "";
    }
  }

  /** Setting "" signs the guest out. */
  set token(token) {
    [this.#unstored, this.ended] = ["", false];
    try {
      if (token) localStorage.setItem(this.#key, token);
      else localStorage.removeItem(this.#key);
    } catch {
      this.#unstored = token;
    }
  }

  /** The guest's e-mail address, or "". */
  get address() {
    return payloadOf(this.token).sub ?? "";
  }

  /** Forgets a token that the API has refused, unless another tab has replaced it. @param {string} token */
  refused(token) {
    if (token !== this.token) return;
    this.token = "";
    this.ended = true;
  }

  /**
   * Makes the form that signs a guest in. Its script is loaded only now, so that other visits do not pay for it.
   * It resolves to nothing if the script cannot be loaded.
   * @param {Shopper} shopper @param {SignIn} signIn @returns {Promise<HTMLFormElement | undefined>}
   */
  async form(shopper, signIn) {
    const again = this.#failedLoads ? `?try=${this.#failedLoads}` : ""; // a browser remembers that an address has failed
    const script = await import(/* webpackIgnore: true */ /* @vite-ignore */ `${shopper.client.url}/sdk/signin.js${again}`).catch(() => void this.#failedLoads++);
    return script?.signInForm(shopper, this, signIn);
  }
}
