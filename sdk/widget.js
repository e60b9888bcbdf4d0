// <doorbuster-deal coupon="spring" token-url="/my/token">: one deal, on the shop's own page.
// It has no import statement, so that its script tag works with and without type="module".

(async () => {
  const from = document.currentScript instanceof HTMLScriptElement ? new URL("doorbuster.js", document.currentScript.src).href : "./doorbuster.js";
  /** @type {typeof import("./doorbuster.js")} */
  const { Doorbuster, Refusal, Shopper, inkOn, poll } = await import(from);
  /** @typedef {import("./doorbuster.js").Token} Token */

  const drawEvery = 250;
  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :host { display: block; }
    :host([hidden]), [hidden] { display: none !important; }
    [part=card] { display: grid; gap: .75em; box-sizing: border-box; padding: 1.25em; overflow-wrap: anywhere; font: var(--doorbuster-font, inherit);
      border: var(--doorbuster-border, 1px solid #d5d8e0); border-radius: var(--doorbuster-radius, 12px);
      background: var(--doorbuster-background, #fff); color: var(--doorbuster-text, #171a23); }
    p { margin: 0; white-space: pre-line; }
    [part=name] { font-size: 1.15em; font-weight: 600; }
    [part=figures] { font-variant-numeric: tabular-nums; }
    [part=message]:empty { position: absolute; }
    [part=code] { padding: .6em; border: 1px dashed; border-radius: 8px; font: 600 1.1em ui-monospace, monospace; text-align: center; user-select: all; }
    button, a { display: grid; place-items: center; box-sizing: border-box; min-height: 44px; padding: .4em 1em; border: 0; cursor: pointer;
      border-radius: calc(var(--doorbuster-radius, 12px) * .7); font: inherit; font-weight: 600; text-decoration: none;
      background: var(--doorbuster-accent, var(--shop, #5145e5)); color: var(--doorbuster-on-accent, var(--on-shop, #fff)); }
    [part=withdraw], [aria-disabled=true] { background: color-mix(in srgb, currentcolor 10%, transparent); color: inherit; }
    [aria-disabled=true] { cursor: default; }`);

  /** Deals with the same token share one wallet and one stream. @type {Map<unknown, {shopper: Promise<InstanceType<typeof Shopper>>, users: number, life: AbortController}>} */
  const visits = new Map();

  /** @param {string} url @returns {Token} */
  const tokenAt = (url) => async () => {
    const response = await fetch(url, { cache: "no-store" });
    if (response.status >= 500) throw new Refusal(0);
    const text = response.ok ? (await response.text()).trim() : "";
    return text.startsWith("{") ? JSON.parse(text).token : text;
  };

  class Deal extends HTMLElement {
    static observedAttributes = ["coupon", "token", "token-url", "lang"];
    /** @type {Token | undefined} */
    #token;
    #life = new AbortController();
    #parts = {
      name: "p", description: "p", figures: "p", message: "p", code: "p", notes: "p", pay: "a", button: "button", withdraw: "button",
    };
    #card = Object.assign(document.createElement("div"), { part: "card", hidden: true });

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [styles];
      root.append(this.#card);
      this.#card.append(...Object.entries(this.#parts).map(([part, tag]) => Object.assign(document.createElement(tag), { part })));
      this.#part("message").role = "status";
      const early = Object.getOwnPropertyDescriptor(this, "token"); // set before this script had loaded
      if (early && Reflect.deleteProperty(this, "token")) this.#token = early.value;
    }

    /** The shopper's token, or a function that gives one. */
    get token() {
      return this.#token;
    }

    set token(token) {
      this.#token = token;
      this.#restart();
    }

    connectedCallback() {
      this.#restart();
    }

    attributeChangedCallback() {
      this.#restart();
    }

    disconnectedCallback() {
      this.#life.abort();
    }

    /** @param {string} name */
    #part(name) {
      return /** @type {HTMLElement} */ (this.#card.querySelector(`[part=${name}]`));
    }

    /** @param {string} name @param {object} detail */
    #fire(name, detail) {
      return this.dispatchEvent(new CustomEvent(`doorbuster-${name}`, { detail, bubbles: true, composed: true, cancelable: true }));
    }

    #restart() {
      this.#life.abort();
      this.#life = new AbortController();
      const { signal } = this.#life;
      queueMicrotask(() => this.isConnected && !signal.aborted && this.#run(signal));
    }

    /** @param {AbortSignal} signal */
    #join(signal) {
      const [given, url] = [this.#token ?? this.getAttribute("token"), this.getAttribute("token-url")];
      const key = typeof given === "function" ? given : [given, url, this.lang].join();
      let visit = visits.get(key);
      if (!visit) {
        const [client, life] = [new Doorbuster({ token: given || (url && tokenAt(url)) }), new AbortController()];
        const shopper = client.shop(this.lang ? [this.lang] : undefined).then((shop) => new Shopper(client, shop, { dealsOnly: true }));
        shopper.then((ready) => ready.follow(life.signal));
        visits.set(key, (visit = { shopper, users: 0, life }));
      }
      const joined = visit;
      joined.users++;
      signal.addEventListener("abort", () => --joined.users === 0 && visits.delete(key) && joined.life.abort());
      return joined.shopper;
    }

    /** @param {AbortSignal} signal */
    async #run(signal) {
      const id = this.getAttribute("coupon") ?? "";
      const shopper = await this.#join(signal);
      if (signal.aborted) return;
      let trouble = "";
      /** @type {Promise<void> | undefined} */
      let viewed;
      const read = async () => {
        await shopper.look(id);
        trouble = "";
        viewed ??= shopper.client.view(id);
      };
      const failed = (/** @type {{passing: boolean}} */ refusal) => (trouble = shopper.say(refusal.passing ? "unreachable" : "refusal.not_found"));
      const told = new Map();
      const draw = () => {
        this.#draw(shopper, id, trouble);
        for (const [name, things] of Object.entries({ claim: shopper.claims, entry: shopper.entries })) {
          for (const thing of things.values()) {
            if (thing.coupon_id !== id || told.get(name + thing.id) === thing.status) continue;
            told.set(name + thing.id, thing.status);
            this.#fire(name, thing);
          }
        }
      };
      const tap = async (/** @type {"claim" | "enter" | "withdraw" | undefined} */ action) => {
        if (!action) return;
        if (!shopper.client.signedIn) return this.#signIn(shopper);
        const { refusal } = await shopper.tap(id, action);
        if (refusal) this.#fire("refusal", { coupon_id: id, reason: refusal.reason, status: refusal.status });
      };
      const offered = () => {
        const coupon = shopper.coupons.get(id);
        return coupon && shopper.describeDeal(coupon).action;
      };
      this.#part("button").addEventListener("click", () => tap(offered()), { signal });
      this.#part("withdraw").addEventListener("click", () => tap("withdraw"), { signal });
      shopper.addEventListener("change", draw, { signal });
      poll(drawEvery / 2, signal, draw);
      await shopper.watch({ shown: () => [id], read, failed }, signal);
    }

    /** @param {InstanceType<typeof Shopper>} shopper */
    #signIn({ shop }) {
      if (this.#fire("sign-in", {}) && shop.sign_in_url) location.assign(shop.sign_in_url.replace("{return}", encodeURIComponent(location.href)));
    }

    /** @param {InstanceType<typeof Shopper>} shopper @param {string} id @param {string} trouble */
    #draw(shopper, id, trouble) {
      const { shop, client } = shopper;
      const coupon = shopper.coupons.get(id);
      const deal = coupon && shopper.describeDeal(coupon);
      const texts = {
        name: coupon?.name,
        description: coupon?.description,
        figures: [deal?.price, deal?.supply, deal?.timer].filter(Boolean).join(" · "),
        message: deal?.message?.text ?? trouble,
        code: deal?.claim?.code,
        notes: deal?.claim && [...deal.claim.details.map((cell) => cell.join(": ")), ...deal.claim.notes].join("\n"),
        pay: deal?.claim?.payURL && shopper.say("pay"),
        button: deal?.action && !client.signedIn ? shopper.say("sign_in.title") : deal?.button,
        withdraw: deal?.mayWithdraw && shopper.say("withdraw"),
      };
      for (const [name, text] of Object.entries(texts)) {
        const part = this.#part(name);
        if (part.textContent !== (text || "")) part.textContent = text || "";
        part.hidden = !text && name !== "message";
      }
      this.#part("button").ariaDisabled = deal?.action ? null : "true";
      this.#part("withdraw").ariaDisabled = deal?.resting ? "true" : null;
      this.#part("pay").setAttribute("href", deal?.claim?.payURL ?? "");
      Object.assign(this.#card, { lang: shop.lang, hidden: !coupon && !trouble });
      if (!shop.color) return;
      this.#card.style.setProperty("--shop", shop.color);
      this.#card.style.setProperty("--on-shop", inkOn(shop.color));
    }
  }

  if (!customElements.get("doorbuster-deal")) customElements.define("doorbuster-deal", Deal);
})();
