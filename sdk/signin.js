// The form in which a guest signs in: first the address, and then the PIN or the mail's link.
// The widget and the shopper page load it when a guest asks for it, and each styles it.

import { Refusal } from "./http.js";
import { Postbox } from "./postbox.js";

/** @import { Guest } from "./guest.js" */
/** @import { Shopper } from "./shopper.js" */
/** @import { SignIn } from "./types.js" */

const pinLength = 8;
const resendRest = 5000; // an address gets few mails, so a double tap must not spend two

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {object} properties @param {(Node | string)[]} children */
function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties).append(...children);
  return element;
}

/** @param {Shopper} shopper @param {Guest} guest @param {SignIn} signIn */
export function signInForm(shopper, guest, signIn) {
  return new Steps(shopper, guest, signIn).form;
}

class Steps {
  form = make("form", { part: "form", className: "guest", noValidate: true });
  #alert = make("p", { part: "problem", role: "alert" });
  #shopper;
  #guest;
  #signIn;
  #postbox;
  #busy = false;

  /** @param {Shopper} shopper @param {Guest} guest @param {SignIn} signIn */
  constructor(shopper, guest, signIn) {
    this.#shopper = shopper;
    this.#guest = guest;
    this.#signIn = signIn;
    this.#postbox = new Postbox(shopper.client.url);
    if (signIn.link) this.#offerLink(signIn.link);
    else if (this.#postbox.awaited) this.#askPIN(this.#postbox.awaited);
    else this.#askAddress("");
  }

  /** @param {string} key @param {Record<string, string | number>} [values] */
  #say(key, values) {
    return this.#shopper.say(`guest.${key}`, values);
  }

  /** @param {string} email */
  #askAddress(email) {
    this.#postbox.awaited = "";
    this.#postbox.prepare();
    const input = make("input", { part: "input", type: "email", name: "email", autocomplete: "email", required: true, value: email });
    const submit = () => (input.validity.valid ? this.#mail(input.value, "sent") : this.#complain("bad_address"));
    this.#show([make("p", {}, this.#say("why")), make("label", {}, this.#say("address"), input)], this.#say("send"), submit,
      this.#other("cancel", () => this.#signIn.closed()));
  }

  /** @param {string} email @param {string} [lead] The key of the words above the field. */
  #askPIN(email, lead = "sent") {
    const input = make("input", { part: "input", name: "pin", inputMode: "numeric", autocomplete: "one-time-code", required: true });
    const submit = () => {
      const pin = input.value.normalize("NFKC").replace(/\D/g, ""); // some keyboards type wide digits
      return pin.length === pinLength ? this.#redeem(email, pin, () => this.#complain("wrong_pin")) : this.#complain("bad_pin");
    };
    const again = this.#other("again", () => this.#mail(email, "sent_again"));
    again.ariaDisabled = "true";
    setTimeout(() => (again.ariaDisabled = null), resendRest);
    const words = this.#say(lead, { email });
    input.setAttribute("aria-description", words);
    this.#show([make("p", {}, words), make("label", {}, this.#say("pin"), input)], this.#shopper.say("sign_in.button"), submit,
      again, this.#other("change", () => this.#askAddress(email)));
  }

  /** The link's PIN is sent only when somebody presses the button, since a mail scanner may run the page's scripts. @param {{email: string, pin: string}} link */
  #offerLink({ email, pin }) {
    const spent = () => {
      this.#askAddress(email);
      this.#complain("spent_link");
    };
    this.#show([], this.#say("continue", { email }), () => this.#redeem(email, pin, spent), this.#other("cancel", () => this.#signIn.closed()));
  }

  /** @param {string} email @param {string} lead */
  async #mail(email, lead) {
    try {
      this.#askPIN(await this.#postbox.mail({ email, coupon_id: this.#signIn.coupon, language: this.#shopper.shop.lang }), lead);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 429) this.#askPIN(email, "earlier");
      /** @type {Record<number, string>} */
      const byStatus = { 403: error.reason === "not_eligible" ? "denied" : "closed", 404: "closed", 422: "bad_address", 503: "not_sent" };
      this.#explain(error, byStatus[error.status]);
    }
  }

  /** @param {string} email @param {string} pin @param {() => void} wrong */
  async #redeem(email, pin, wrong) {
    try {
      this.#guest.token = await this.#postbox.redeem(email, pin);
      this.#signIn.closed();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.passing) this.#explain(error);
      else wrong();
    }
  }

  /** @param {Refusal} refusal @param {string} [key] */
  #explain(refusal, key = "failed") {
    this.#complain(refusal.status === 429 ? "wait" : key, { n: Math.max(1, Math.ceil(refusal.retryAfter / 60000)) });
  }

  /** @param {string} key @param {Record<string, number>} [values] */
  #complain(key, values) {
    this.#alert.textContent = this.#say(key, values);
    this.form.querySelector("input")?.focus();
  }

  /** Does one thing at a time. The button is not disabled, which would take the keyboard's focus away. @param {HTMLElement} button @param {() => unknown} work */
  async #run(button, work) {
    if (this.#busy || button.ariaDisabled) return;
    const label = button.textContent;
    [this.#busy, this.#alert.textContent, button.ariaBusy, button.textContent] = [true, "", "true", this.#shopper.say("sending")];
    try {
      await work();
    } finally {
      [this.#busy, button.ariaBusy, button.textContent] = [false, null, label];
    }
  }

  /** @param {string} key @param {() => unknown} work */
  #other(key, work) {
    const button = make("button", { part: "other", type: "button" }, this.#say(key));
    button.onclick = () => this.#run(button, work);
    return button;
  }

  /** Shows a step. @param {Node[]} fields @param {string} label @param {() => unknown} submit @param {Node[]} others */
  #show(fields, label, submit, ...others) {
    const button = make("button", { part: "submit", className: "primary" }, label);
    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.#run(button, submit);
    };
    this.form.replaceChildren(...fields, this.#alert, button, make("div", {}, ...others));
    this.form.querySelector("input")?.focus();
  }
}
