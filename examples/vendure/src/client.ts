// Doorbuster's checkout routes.

const timeoutMs = 5000;

export interface DoorbusterOptions {
  /** Where this server reaches Doorbuster's API, such as https://deals.shop.example. */
  url: string;
  /** DOORBUSTER_SERVICE_KEY. */
  serviceKey: string;
  /** DOORBUSTER_JWT_SECRET. */
  jwtSecret: string;
  /** How long a cart keeps its code after each step of the checkout; by default 900. */
  reserveSeconds?: number;
}

/** One order's use of a code. Only a shared code needs the user. */
export type Use = {
  code: string;
  order_ref: string;
  user_id?: string;
};

/** What an order came to, in the minor units of ISO 4217. */
export type Takings = {
  amount: number;
  currency: string;
  store: string;
};

export interface Voucher {
  id: string;
  coupon_id: string;
}

/** A no that asking again will not change. After any other error, the request may or may not have been carried out. */
export class Refusal extends Error {
  constructor(readonly reason: string, detail: string) {
    super(detail);
  }
}

export class Doorbuster {
  constructor(private readonly options: DoorbusterOptions) {}

  reserve(use: Use): Promise<Voucher> {
    return this.post("reserve", { ...use, seconds: this.options.reserveSeconds });
  }

  async redeem(use: Use, takings: Takings): Promise<void> {
    await this.post("redeem", { ...use, ...takings });
  }

  /** Ends the order's reservation or redemption. A refusal means that the order has neither. */
  async rollback(use: Use): Promise<void> {
    try {
      await this.post("rollback", use);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
  }

  private async post(verb: string, body: object): Promise<Voucher> {
    const answer = await fetch(`${this.options.url.replace(/\/$/, "")}/v1/codes/${verb}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${this.options.serviceKey}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(timeoutMs),
    });
    if (answer.status === 200) return (await answer.json()) as Voucher;
    const { reason, detail = "" } = (await answer.json().catch(() => ({}))) as { reason?: string; detail?: string };
    const aboutTheCode = answer.status >= 400 && answer.status < 500 && ![401, 429].includes(answer.status) && reason !== "forbidden";
    if (reason && aboutTheCode) throw new Refusal(reason, detail);
    throw new Error(`Doorbuster answered ${verb} with ${answer.status} ${detail}`);
  }
}
