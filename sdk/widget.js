// <doorbuster-deal coupon="spring" token-url="/my/token">: one deal, on the shop's own page.
// It has no import statement, so that its script tag works with and without type="module".

(async () => {
  const from = document.currentScript instanceof HTMLScriptElement ? new URL("doorbuster.js", document.currentScript.src).href : "./doorbuster.js";
  /** @type {typeof import("./doorbuster.js")} */
  const { Doorbuster, Guest, Lookout, Shopper, inkOn, keepRoom, poll, qrOn, sleep, tokenAt } = await import(from);
  /** @typedef {import("./doorbuster.js").Token} Token */
  /** @typedef {import("./doorbuster.js").Shopper} Visitor */
  /** @typedef {ReturnType<Visitor["describeClaim"]>} Shown */

  const drawEvery = 250;
  const signOutRest = 1200; // the second half of a double tap on "Sign in" must not land on "Sign out"
  const checkFor = 800; // after much longer, a browser would not let the shop open a window for its login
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
    [part=figures] { min-height: 2lh; font-variant-numeric: tabular-nums; }
    :is([part=message], [part=problem]):empty { position: absolute; }
    [part=code] { padding: .6em; border: 1px dashed; border-radius: 8px; font: 600 1.1em ui-monospace, monospace; text-align: center; user-select: all; }
    [part=qr] { justify-self: center; width: 12em; max-width: 100%; border-radius: 8px; background: #fff; }
    button, a { display: grid; place-items: center; box-sizing: border-box; min-height: 44px; padding: .4em 1em; border: 0; cursor: pointer;
      border-radius: calc(var(--doorbuster-radius, 12px) * .7); font: inherit; font-weight: 600; text-decoration: none;
      background: var(--doorbuster-accent, var(--shop, #5145e5)); color: var(--doorbuster-on-accent, var(--on-shop, #fff)); }
    [part=withdraw], [part=other], [aria-disabled=true] { background: color-mix(in srgb, currentcolor 10%, transparent); color: inherit; }
    [aria-disabled=true] { cursor: default; }
    form, label, [part=others], [part=others] > div { display: grid; gap: .75em; }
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

  /** Deals with the same token share one wallet and one stream. @type {Map<unknown, {shopper: Promise<Visitor>, users: number, life: AbortController, named: Set<string>, lookout?: InstanceType<typeof Lookout>}>} */
  const visits = new Map();

  const claimParts = { code: "p", qr: "canvas", notes: "p", pay: "a", use: "a" };

  /** @param {Record<string, string>} parts The tags, by the parts' names. */
  const make = (parts) => Object.entries(parts).map(([part, tag]) => Object.assign(document.createElement(tag), { part }));

  /** @param {HTMLElement} within @param {string} name */
  const partOf = (within, name) => /** @type {HTMLElement} */ (within.querySelector(`[part=${name}]`));

  /** Sets the parts' words, and hides those that have none. @param {HTMLElement} within @param {Record<string, string | false | undefined>} texts */
  function write(within, texts) {
    for (const [name, text] of Object.entries(texts)) {
      const part = partOf(within, name);
      if (part.textContent !== (text || "")) part.textContent = text || "";
      part.hidden = !text && name !== "message" && name !== "figures";
    }
  }

  /** Returns the function that shows a claim, or none, in an element that has the claimParts. @param {HTMLElement} within */
  function claimIn(within) {
    const qr = /** @type {HTMLCanvasElement} */ (partOf(within, "qr"));
    const drawQR = qrOn(qr, new Doorbuster().url);
    return (/** @type {Shown | undefined} */ claim, /** @type {Visitor} */ shopper) => {
      write(within, {
        code: claim?.code,
        notes: claim && [...claim.details.map((cell) => cell.join(": ")), ...claim.notes].join("\n"),
        pay: claim?.payURL && shopper.say("pay"),
        use: claim?.useURL && shopper.say("use"),
      });
      drawQR(claim?.code);
      qr.ariaLabel = shopper.say("claim.qr");
      partOf(within, "pay").setAttribute("href", claim?.payURL ?? "");
      partOf(within, "use").setAttribute("href", claim?.useURL ?? "");
    };
  }

  function another() {
    const view = document.createElement("div");
    view.append(...make(claimParts));
    return { view, draw: claimIn(view) };
  }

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
    /** What watches for a sign-in at the shop. @type {InstanceType<typeof Lookout> | undefined} */
    #lookout;
    /** Whether a tap is waiting for the shop's word on who is signed in. */
    #checking = false;
    /** All that comes and goes is below the buttons, so that they stay under the finger. */
    #parts = {
      image: "img", name: "p", description: "p", figures: "p", "quantity-label": "label", "sign-in": "button", button: "button", withdraw: "button",
      message: "p", ...claimParts, also: "p", others: "div", account: "p", "sign-out": "button",
    };
    #card = Object.assign(document.createElement("div"), { part: "card", hidden: true });
    #drawClaim;
    /** By claim. @type {Map<string, ReturnType<typeof another>>} */
    #others = new Map();
    #quantity = Object.assign(document.createElement("select"), { part: "quantity" });

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [styles];
      root.append(this.#card);
      this.#card.append(...make(this.#parts));
      keepRoom(this.#part("figures"));
      this.#part("message").role = "status";
      this.#part("quantity-label").append(document.createElement("span"), this.#quantity);
      this.#drawClaim = claimIn(this.#card);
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
      return partOf(this.#card, name);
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

    /** Starts afresh if somebody has signed in or out, here or in another tab. The shop's own token comes first. @param {Visitor} shopper */
    #followSignIn(shopper) {
      const { client, asGuest } = shopper;
      const atShop = Boolean(this.#lookout?.found);
      if (asGuest && !client.signedIn) guest.refused(this.#guestToken);
      if (!atShop && ((client.signedIn && !asGuest) || this.#keptToken === this.#guestToken)) return false;
      this.#closeForm();
      write(this.#card, { message: "", also: "", withdraw: "", "sign-in": "", account: "", "sign-out": "" });
      this.#drawClaim(undefined, shopper);
      this.#drawOthers([], shopper);
      this.#restart(!atShop);
      return true;
    }

    /** @param {AbortSignal} signal */
    #join(signal) {
      const [shops, url] = [this.#token ?? this.getAttribute("token"), this.getAttribute("token-url")];
      const source = shops || (url && tokenAt(url));
      const fromShop = source && !this.#shopRefused;
      this.#guestToken = fromShop ? "" : this.#keptToken;
      const asGuest = Boolean(this.#guestToken);
      const key = fromShop && typeof shops === "function" ? shops : [Boolean(fromShop), this.#guestToken, shops, url, this.lang].join();
      let visit = visits.get(key);
      if (!visit || visit.lookout?.found) {
        const [client, life, named] = [new Doorbuster({ token: fromShop ? source : this.#guestToken }), new AbortController(), new Set()];
        const lookout = typeof source === "function" ? new Lookout(client.url, source, () => asGuest || !client.signedIn, life.signal) : undefined;
        const shopper = client.shop(this.lang ? [this.lang] : undefined).then((shop) => new Shopper(client, shop, { dealsOnly: true, asGuest, named }));
        shopper.then((ready) => ready.follow(life.signal));
        visits.set(key, (visit = { shopper, users: 0, life, named, lookout }));
      }
      const joined = visit;
      joined.users++;
      this.#lookout = joined.lookout;
      joined.named.add(this.getAttribute("coupon") ?? "");
      signal.addEventListener("abort", () => {
        if (--joined.users > 0) return;
        if (visits.get(key) === joined) visits.delete(key);
        joined.life.abort();
      });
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
      const tell = this.#teller(shopper, id);
      const draw = () => {
        if (signal.aborted || this.#followSignIn(shopper)) return;
        this.#draw(shopper, id, trouble);
        tell();
      };
      const tap = async (/** @type {Parameters<Visitor["tap"]>[1] | undefined} */ action) => {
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

    /** Sends the visitor to the shop's login, unless they have been there meanwhile. @param {Visitor} shopper */
    async #signIn({ shop }) {
      if (this.#checking) return;
      this.#checking = true;
      const signedIn = await Promise.race([this.#lookout?.ask(), sleep(checkFor)]);
      this.#checking = false;
      if (signedIn) return;
      this.#lookout?.expect();
      if (this.#fire("sign-in", {}) && shop.sign_in_url) location.assign(shop.sign_in_url.replace("{return}", encodeURIComponent(location.href)));
    }

    /** @param {Visitor} shopper @param {string} coupon @returns {Promise<void>} */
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

    /** Shows the user's further claims, each as the first is shown. @param {Shown[]} claims @param {Visitor} shopper */
    #drawOthers(claims, shopper) {
      const place = this.#part("others");
      this.#others = new Map(claims.map(({ id }) => [id, this.#others.get(id) ?? another()]));
      const views = [...this.#others.values()].map(({ view }) => view);
      if (views.length !== place.children.length || views.some((view, i) => view !== place.children[i])) place.replaceChildren(...views);
      claims.forEach((claim) => this.#others.get(claim.id)?.draw(claim, shopper));
      place.hidden = !claims.length;
    }

    /** Returns a function that fires events for what is new or has changed. Of the claims from before, it tells only of the newest that is live. @param {Visitor} shopper @param {string} id */
    #teller(shopper, id) {
      const told = new Map();
      let known = false;
      return () => {
        const claims = [...shopper.claims.values()].filter((claim) => claim.coupon_id === id).sort((a, b) => Date.parse(a.claimed_at) - Date.parse(b.claimed_at));
        const live = claims.filter((claim) => shopper.describeClaim(claim).live);
        const news = known ? live : live.slice(-1);
        for (const claim of claims) {
          const before = told.get(claim.id);
          told.set(claim.id, claim.status);
          if (before ? before !== claim.status : news.includes(claim)) this.#fire("claim", claim);
        }
        known = shopper.own.known;
        const entry = shopper.entries.get(id);
        if (!entry || told.get(entry.id) === entry.status) return;
        told.set(entry.id, entry.status);
        this.#fire("entry", entry);
      };
    }

    /** @param {string} url */
    #drawImage(url) {
      const image = this.#part("image");
      if (url && url !== image.getAttribute("src")) Object.assign(image, { src: url, hidden: false });
      if (!url) Object.assign(image, { hidden: true }).removeAttribute("src");
    }

    /** @param {Visitor} shopper @param {string} id @param {string} trouble */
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
      write(this.#card, {
        name: coupon?.name,
        description: coupon?.description,
        figures: [[deal?.price, deal?.supply].filter(Boolean).join(" · "), deal?.timer].filter(Boolean).join("\n"),
        message: !form && (hindrance ? shopper.say(hindrance) : (deal?.message?.lead ?? deal?.message?.text ?? trouble)),
        button: deal?.action && !shopper.signedInFor(id) ? toLogin : deal?.button,
        also: Boolean(deal?.others.length) && !deal?.claim?.live && shopper.say("claim.also"),
        withdraw: deal?.mayWithdraw && deal.withdraw,
        "sign-in": deal?.invites && !form && shopper.say("guest.sign_in"),
        account: showsGuest && shopper.say("guest.signed_in", { email: guest.address }),
        "sign-out": showsGuest && shopper.say("sign_out"),
      });
      this.#drawImage(coupon?.image_url ?? "");
      this.#drawClaim(deal?.claim, shopper);
      this.#drawOthers(deal?.others ?? [], shopper);
      const label = this.#part("quantity-label");
      label.hidden = !deal || !shopper.offerQuantity(this.#quantity, id, deal);
      if (label.children[0].textContent !== shopper.say("quantity")) label.children[0].textContent = shopper.say("quantity");
      this.#part("button").ariaDisabled = deal?.action ? null : "true";
      this.#part("withdraw").ariaDisabled = deal?.resting ? "true" : null;
      Object.assign(this.#card, { lang: shop.lang, hidden: !coupon && !trouble });
      if (!shop.color) return;
      this.#card.style.setProperty("--shop", shop.color);
      this.#card.style.setProperty("--on-shop", inkOn(shop.color));
    }
  }

  if (!customElements.get("doorbuster-deal")) customElements.define("doorbuster-deal", Deal);
})();
