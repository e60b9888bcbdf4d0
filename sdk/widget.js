// <doorbuster-deal coupon="spring" token-url="/my/token">: one deal, on the shop's own page.
// It has no import statement, so that its script tag works with and without type="module".

(async () => {
  const from = document.currentScript instanceof HTMLScriptElement ? new URL("doorbuster.js", document.currentScript.src).href : "./doorbuster.js";
  /** @type {typeof import("./doorbuster.js")} */
  const { Doorbuster, Guest, Refusal, Shopper, inkOn, poll, qrOn } = await import(from);
  /** @typedef {import("./doorbuster.js").Token} Token */

  const drawEvery = 250;
  const signOutRest = 1200; // the second half of a double tap on "Sign in" must not land on "Sign out"
  const guest = new Guest(new Doorbuster().url);
  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :host { display: block; }
    :host([hidden]), [hidden] { display: none !important; }
    [part=card] { display: grid; gap: .75em; box-sizing: border-box; padding: 1.25em; overflow-wrap: anywhere; font: var(--doorbuster-font, inherit);
      border: var(--doorbuster-border, 1px solid #d5d8e0); border-radius: var(--doorbuster-radius, 12px);
      background: var(--doorbuster-background, #fff); color: var(--doorbuster-text, #171a23); }
    p { margin: 0; white-space: pre-line; }
    img { width: 100%; max-height: 20em; aspect-ratio: 16 / 9; object-fit: contain; }
    [part=name] { font-size: 1.15em; font-weight: 600; }
    [part=figures] { font-variant-numeric: tabular-nums; }
    :is([part=message], [part=problem]):empty { position: absolute; }
    [part=code] { padding: .6em; border: 1px dashed; border-radius: 8px; font: 600 1.1em ui-monospace, monospace; text-align: center; user-select: all; }
    [part=qr] { justify-self: center; width: 12em; max-width: 100%; border-radius: 8px; background: #fff; }
    button, a { display: grid; place-items: center; box-sizing: border-box; min-height: 44px; padding: .4em 1em; border: 0; cursor: pointer;
      border-radius: calc(var(--doorbuster-radius, 12px) * .7); font: inherit; font-weight: 600; text-decoration: none;
      background: var(--doorbuster-accent, var(--shop, #5145e5)); color: var(--doorbuster-on-accent, var(--on-shop, #fff)); }
    [part=withdraw], [part=other], [aria-disabled=true] { background: color-mix(in srgb, currentcolor 10%, transparent); color: inherit; }
    [aria-disabled=true] { cursor: default; }
    form, label, [part=others] { display: grid; gap: .75em; }
    label { gap: .25em; font-weight: 600; }
    form div { display: flex; flex-wrap: wrap; gap: .5em; }
    input, select { box-sizing: border-box; width: 100%; min-height: 44px; padding: 0 .6em; border: 1px solid; border-radius: 8px;
      background: none; color: inherit; font: inherit; font-size: max(1em, 16px); font-weight: 400; }
    option { color: CanvasText; background: Canvas; }
    [part=other] { flex: auto; font-weight: 400; }
    [part=other][aria-disabled=true] { opacity: .6; }
    [part=problem] { padding-left: .6em; border-left: 4px solid #d92d3f; }
    [part=account], [part=sign-out] { font-size: .875em; }
    [part=sign-out] { justify-self: start; margin: -.9em 0; padding: 0; background: none; color: inherit; font-weight: 400; text-decoration: underline; }`);

  /** Deals with the same token share one wallet and one stream. @type {Map<unknown, {shopper: Promise<InstanceType<typeof Shopper>>, users: number, life: AbortController, named: Set<string>}>} */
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
    /** The guest's token that is in use, or "". */
    #guestToken = "";
    /** Whether the API has refused the shop's own token. */
    #shopRefused = false;
    /** The coupon that is on show, the guest's form while it is open, and whether that form has failed to load. @type {{coupon?: string, form?: HTMLFormElement, failed?: boolean}} */
    #shown = {};
    #life = new AbortController();
    #parts = {
      image: "img", name: "p", description: "p", figures: "p", message: "p", code: "p", qr: "canvas", notes: "p", pay: "a", use: "a",
      others: "div", "quantity-label": "label", button: "button", withdraw: "button", "sign-in": "button", account: "p", "sign-out": "button",
    };
    #card = Object.assign(document.createElement("div"), { part: "card", hidden: true });
    #drawQR;
    /** What the part "others" was last drawn from. */
    #others = "";
    #quantity = Object.assign(document.createElement("select"), { part: "quantity" });

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [styles];
      root.append(this.#card);
      this.#card.append(...Object.entries(this.#parts).map(([part, tag]) => Object.assign(document.createElement(tag), { part })));
      this.#part("message").role = "status";
      this.#part("quantity-label").append(document.createElement("span"), this.#quantity);
      this.#drawQR = qrOn(/** @type {HTMLCanvasElement} */ (this.#part("qr")), new Doorbuster().url);
      const image = Object.assign(this.#part("image"), { alt: "", referrerPolicy: "no-referrer", onerror: () => (image.hidden = true) });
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

    #restart(shopRefused = false) {
      this.#shopRefused = shopRefused;
      this.#life.abort();
      this.#life = new AbortController();
      const { signal } = this.#life;
      queueMicrotask(() => this.isConnected && !signal.aborted && this.#run(signal));
    }

    get #preview() {
      return this.hasAttribute("preview");
    }

    get #keptToken() {
      return this.#preview ? "" : guest.token;
    }

    /** Starts afresh if a guest has signed in or out, here or in another tab. The shop's own token comes first. @param {InstanceType<typeof Shopper>} shopper */
    #followGuest({ client, asGuest }) {
      if (asGuest && !client.signedIn) guest.refused(this.#guestToken);
      if ((client.signedIn && !asGuest) || this.#keptToken === this.#guestToken) return false;
      this.#closeForm();
      this.#write({ message: "", code: "", notes: "", pay: "", use: "", withdraw: "", "sign-in": "", account: "", "sign-out": "" });
      this.#drawQR();
      this.#drawOthers([]);
      this.#restart(true);
      return true;
    }

    /** @param {AbortSignal} signal */
    #join(signal) {
      const [shops, url] = this.#shopRefused ? [] : [this.#token ?? this.getAttribute("token"), this.getAttribute("token-url")];
      this.#guestToken = shops || url ? "" : this.#keptToken;
      const [given, asGuest] = [shops || this.#guestToken, Boolean(this.#guestToken)];
      const key = typeof given === "function" ? given : [given, url, this.lang].join();
      let visit = visits.get(key);
      if (!visit) {
        const [client, life, named] = [new Doorbuster({ token: given || (url && tokenAt(url)) }), new AbortController(), new Set()];
        const shopper = client.shop(this.lang ? [this.lang] : undefined).then((shop) => new Shopper(client, shop, { dealsOnly: true, asGuest, named }));
        shopper.then((ready) => ready.follow(life.signal));
        visits.set(key, (visit = { shopper, users: 0, life, named }));
      }
      const joined = visit;
      joined.users++;
      joined.named.add(this.getAttribute("coupon") ?? "");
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
        if (!this.#preview) viewed ??= shopper.view(id);
      };
      const failed = (/** @type {{passing: boolean}} */ refusal) => (trouble = shopper.say(refusal.passing ? "unreachable" : "refusal.not_found"));
      const told = new Map();
      const draw = () => {
        if (signal.aborted || this.#followGuest(shopper)) return;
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
        if (!action || this.#preview) return;
        if (!shopper.signedInFor(id)) return this.#signIn(shopper);
        const { refusal } = await shopper.tap(id, action);
        if (refusal) this.#fire("refusal", { coupon_id: id, reason: refusal.reason, status: refusal.status });
      };
      const offered = () => {
        const coupon = shopper.coupons.get(id);
        return coupon && shopper.describeDeal(coupon).action;
      };
      this.#part("button").addEventListener("click", () => tap(offered()), { signal });
      this.#part("withdraw").addEventListener("click", () => tap("withdraw"), { signal });
      this.#part("sign-in").addEventListener("click", () => this.#preview || this.#openForm(shopper, id), { signal });
      const signOut = this.#part("sign-out");
      signOut.addEventListener("click", () => signOut.ariaDisabled || (guest.token = ""), { signal });
      shopper.addEventListener("change", draw, { signal });
      poll(drawEvery / 2, signal, draw);
      await shopper.watch({ shown: () => [id], read, failed }, signal);
    }

    /** @param {InstanceType<typeof Shopper>} shopper */
    #signIn({ shop }) {
      if (this.#fire("sign-in", {}) && shop.sign_in_url) location.assign(shop.sign_in_url.replace("{return}", encodeURIComponent(location.href)));
    }

    /** @param {import("./doorbuster.js").Shopper} shopper @param {string} coupon @returns {Promise<void>} */
    async #openForm(shopper, coupon) {
      const closed = () => {
        this.#closeForm();
        this.#part("sign-out").ariaDisabled = "true";
        setTimeout(() => (this.#part("sign-out").ariaDisabled = null), signOutRest);
        const next = this.#part(guest.token ? "button" : "sign-in");
        Object.assign(next, { hidden: false }).focus();
        shopper.changed();
      };
      const form = await guest.form(shopper, { coupon, closed });
      this.#shown.failed = !form;
      if (!form || this.#shown.form) return;
      this.#part("sign-in").after((this.#shown.form = form));
      shopper.changed();
      form.querySelector("input")?.focus();
    }

    #closeForm() {
      this.#shown.form?.remove();
      this.#shown = { coupon: this.#shown.coupon };
    }

    /** Sets the parts' words, and hides those that have none. @param {Record<string, string | false | undefined>} texts */
    #write(texts) {
      for (const [name, text] of Object.entries(texts)) {
        const part = this.#part(name);
        if (part.textContent !== (text || "")) part.textContent = text || "";
        part.hidden = !text && name !== "message";
      }
    }

    /** Shows the further codes of an order, each as the first is shown. @param {{code?: string, details: string[][], notes: string[], useURL?: string}[]} claims */
    #drawOthers(claims, use = "", qrLabel = "") {
      const [place, shown] = [this.#part("others"), JSON.stringify([claims, use])];
      place.hidden = !claims.length;
      if (shown === this.#others) return;
      this.#others = shown;
      place.replaceChildren(...claims.flatMap(({ code, details, notes, useURL }) => {
        const qr = Object.assign(document.createElement("canvas"), { part: "qr", ariaLabel: qrLabel });
        qrOn(qr, new Doorbuster().url)(code);
        const line = (/** @type {string} */ tag, /** @type {string} */ part, textContent = "") => Object.assign(document.createElement(tag), { part, textContent, hidden: !textContent });
        const lines = [...details.map((cell) => cell.join(": ")), ...notes].join("\n");
        return [line("p", "code", code), qr, line("p", "notes", lines), Object.assign(line("a", "use", useURL && use), { href: useURL ?? "" })];
      }));
    }

    /** @param {string} url */
    #drawImage(url) {
      const image = this.#part("image");
      if (url && url !== image.getAttribute("src")) Object.assign(image, { src: url, hidden: false });
      if (!url) Object.assign(image, { hidden: true }).removeAttribute("src");
    }

    /** @param {InstanceType<typeof Shopper>} shopper @param {string} id @param {string} trouble */
    #draw(shopper, id, trouble) {
      const { shop } = shopper;
      const coupon = shopper.coupons.get(id);
      if (!coupon && !trouble && this.#shown.coupon === id) return; // a new token does not make the card blink
      const deal = coupon && shopper.describeDeal(coupon);
      if (!deal?.invites || this.#shown.coupon !== id) this.#closeForm();
      this.#shown.coupon = id;
      const { form, failed } = this.#shown;
      const hasLogin = Boolean(shop.sign_in_url || this.#token || this.getAttribute("token-url"));
      const toLogin = (!deal?.invites || (hasLogin && !form)) && shopper.say("sign_in.title");
      const hindrance = deal?.invites && (failed ? "guest.failed" : guest.ended && "refusal.unauthenticated");
      const showsGuest = shopper.asGuest && (coupon?.guests || deal?.claim);
      this.#write({
        name: coupon?.name,
        description: coupon?.description,
        figures: [deal?.price, deal?.supply, deal?.timer].filter(Boolean).join(" · "),
        message: !form && (hindrance ? shopper.say(hindrance) : (deal?.message?.text ?? trouble)),
        code: deal?.claim?.code,
        notes: deal?.claim && [...deal.claim.details.map((cell) => cell.join(": ")), ...deal.claim.notes].join("\n"),
        pay: deal?.claim?.payURL && shopper.say("pay"),
        use: deal?.claim?.useURL && shopper.say("use"),
        button: deal?.action && !shopper.signedInFor(id) ? toLogin : deal?.button,
        withdraw: deal?.mayWithdraw && shopper.say("withdraw"),
        "sign-in": deal?.invites && !form && shopper.say("guest.sign_in"),
        account: showsGuest && shopper.say("guest.signed_in", { email: guest.address }),
        "sign-out": showsGuest && shopper.say("sign_out"),
      });
      this.#drawImage(coupon?.image_url ?? "");
      this.#drawQR(deal?.claim?.code);
      this.#drawOthers(deal?.others ?? [], shopper.say("use"), shopper.say("claim.qr"));
      const label = this.#part("quantity-label");
      label.hidden = !deal || !shopper.offerQuantity(this.#quantity, id, deal);
      if (label.children[0].textContent !== shopper.say("quantity")) label.children[0].textContent = shopper.say("quantity");
      this.#part("qr").ariaLabel = shopper.say("claim.qr");
      this.#part("use").setAttribute("href", deal?.claim?.useURL ?? "");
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
