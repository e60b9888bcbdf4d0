// Reserve, charge, redeem: the steps of an order that has a code.

import { Injectable, type OnModuleInit } from "@nestjs/common";
import {
  ConfigService, EventBus, type ID, type JobQueue, JobQueueService, Logger, Order, OrderService, type OrderState,
  OrderStateTransitionEvent, type PaymentMethodHandler, PromotionService, type RequestContext, TransactionalConnection, UserInputError,
} from "@vendure/core";

import { Doorbuster, Refusal, type Takings, type Use, type Voucher } from "./client";
import { hasCode, takingsOf, useOf } from "./order";

const jobRetries = 3600; // an hour, at Vendure's default of one try a second
const noCode = { doorbusterCode: null, doorbusterCoupon: null, doorbusterUser: null };

/** A redemption, or without takings a rollback, that Doorbuster has yet to hear of. */
type Report = { use: Use; takings?: Takings };

@Injectable()
export class Checkout implements OnModuleInit {
  private reports!: JobQueue<Report>;

  constructor(
    private readonly doorbuster: Doorbuster,
    private readonly config: ConfigService,
    private readonly connection: TransactionalConnection,
    private readonly events: EventBus,
    private readonly jobs: JobQueueService,
    private readonly orders: OrderService,
    private readonly promotions: PromotionService,
  ) {}

  async onModuleInit(): Promise<void> {
    this.reports = await this.jobs.createQueue({ name: "doorbuster", process: (job) => this.deliver(job.data) });
    // Vendure publishes the event after the commit, so a cancellation that fails frees no code.
    this.events.ofType(OrderStateTransitionEvent).subscribe(({ toState, order }) => {
      const use = useOf(order);
      if (use && toState === "Cancelled") this.reports.add({ use }, { retries: jobRetries }).catch(log);
    });
    this.config.paymentOptions.paymentMethodHandlers.forEach((handler) => this.guard(handler));
  }

  /** Reserves a code for a cart, in place of any that it had, and returns the cart with its discount. */
  async apply(ctx: RequestContext, id: ID, code: string): Promise<Order> {
    const cart = await this.lockCart(ctx, id);
    const [before, use]: [Use | undefined, Use] = [useOf(cart), { code, order_ref: cart.code }];
    const voucher = await this.reserveFor(use, ctx.activeUserId).catch((error: unknown) => {
      throw new UserInputError(explain(error));
    });
    const order = await this.store(ctx, cart, { doorbusterCode: code, doorbusterCoupon: voucher.coupon_id, doorbusterUser: use.user_id ?? null });
    // One code can be typed in many ways, so only its claim tells whether the cart had it already.
    const earlier = before && (await this.doorbuster.reserve(before).catch(() => undefined));
    const isNew = earlier?.id !== voucher.id;
    if (!(await this.hasDiscount(ctx, order))) {
      if (isNew) await this.letGo(use);
      throw new UserInputError("This code gives no discount on this order.");
    }
    if (before && earlier && isNew) await this.letGo(before);
    return order;
  }

  async remove(ctx: RequestContext, id: ID): Promise<Order> {
    const cart = await this.lockCart(ctx, id);
    const use = useOf(cart);
    if (use) await this.letGo(use);
    return this.store(ctx, cart, noCode);
  }

  /** Returns why an order may not move to a state, or nothing if it may. */
  async beforeTransition(ctx: RequestContext, order: Order, to: OrderState): Promise<string | undefined> {
    const use = useOf(order);
    if (!use || !order.active) return undefined;
    if (to === "PaymentAuthorized" || to === "PaymentSettled") {
      return this.redeem(use, takingsOf(order, ctx.channel.code, this.config.entityOptions.moneyStrategy.precision ?? 2));
    }
    if (to !== "ArrangingPayment") return undefined;
    if (await this.hasDiscount(ctx, order)) return this.renew(use);
    // The cart has changed and lost its discount, so the shopper keeps the code for another order.
    Object.assign(order.customFields, noCode);
    await this.letGo(use);
    return undefined;
  }

  /** Makes a handler renew the reservation before it charges, since an order can wait for payment for longer than one lasts. */
  private guard(handler: PaymentMethodHandler): void {
    const charge = handler.createPayment.bind(handler);
    handler.createPayment = async (ctx, order, amount, ...rest) => {
      const use = useOf(order);
      // A payment that does not come through the Shop API has been taken already, and must be recorded.
      const errorMessage = use && order.active && ctx.apiType === "shop" && (await this.renew(use));
      return errorMessage ? { amount, state: "Declined", errorMessage, method: "", metadata: {} } : charge(ctx, order, amount, ...rest);
    };
  }

  /** A personal code works for whoever has it. A shared code is refused without a user, whom this then adds to the use. */
  private async reserveFor(use: Use, user: ID | undefined): Promise<Voucher> {
    try {
      return await this.doorbuster.reserve(use);
    } catch (error) {
      if (!(error instanceof Refusal && error.reason === "invalid" && error.message.includes("user_id"))) throw error;
      if (user === undefined) throw new Refusal("sign_in", "");
      use.user_id = String(user);
      return this.doorbuster.reserve(use);
    }
  }

  private renew(use: Use): Promise<string | undefined> {
    return this.doorbuster.reserve(use).then(() => undefined, explain);
  }

  private async redeem(use: Use, takings: Takings): Promise<string | undefined> {
    try {
      await this.doorbuster.redeem(use, takings);
    } catch (error) {
      if (error instanceof Refusal) return explain(error);
      // The shopper has paid, and the reservation guards the code while the job keeps trying.
      await this.reports.add({ use, takings }, { retries: jobRetries });
    }
    return undefined;
  }

  private async deliver({ use, takings }: Report): Promise<void> {
    const cancelled = await this.connection.rawConnection.getRepository(Order).existsBy({ code: use.order_ref, state: "Cancelled" });
    await (takings && !cancelled ? this.doorbuster.redeem(use, takings) : this.doorbuster.rollback(use));
  }

  /** Ends a reservation. If Doorbuster does not answer, the reservation lapses by itself. */
  private letGo(use: Use): Promise<void> {
    return this.doorbuster.rollback(use).catch(log);
  }

  private async hasDiscount(ctx: RequestContext, order: Order): Promise<boolean> {
    const applied = await this.promotions.getActivePromotionsOnOrder(ctx, order.id);
    return applied.some((promotion) => promotion.conditions.some((condition) => condition.code === hasCode.code));
  }

  /** Reads a cart, and keeps it from going to payment until the request ends. */
  private async lockCart(ctx: RequestContext, id: ID): Promise<Order> {
    await this.connection.getRepository(ctx, Order).update(id, { updatedAt: new Date() });
    const cart = await this.orders.findOne(ctx, id);
    if (cart?.state !== "AddingItems") throw new UserInputError("Go back to the cart to change its code.");
    return cart;
  }

  private async store(ctx: RequestContext, cart: Order, fields: Order["customFields"]): Promise<Order> {
    return this.orders.applyPriceAdjustments(ctx, await this.orders.updateCustomFields(ctx, cart.id, fields));
  }
}

const refusals: Record<string, string> = {
  not_found: "This code is not known.",
  reserved: "This code is in another cart.",
  already_redeemed: "This code has been used.",
  limit_reached: "You have used this code as often as you may.",
  expired: "This code has expired.",
  sign_in: "Sign in to use this code.",
};

/** Returns what to tell the shopper. */
function explain(error: unknown): string {
  if (error instanceof Refusal) return refusals[error.reason] ?? "This code cannot be used.";
  log(error);
  return "Codes cannot be checked just now. Try again in a moment.";
}

function log(error: unknown): void {
  Logger.error(String(error), "Doorbuster");
}
