// What the storefront calls: two mutations of the Shop API, and the widget's token route.

import type { ServerResponse } from "node:http";

import { Controller, Get, Header, Inject, Res } from "@nestjs/common";
import { Args, Mutation, Resolver } from "@nestjs/graphql";
import { ActiveOrderService, Allow, Ctx, type ID, type Order, Permission, RequestContext, Transaction, UserInputError } from "@vendure/core";
import gql from "graphql-tag";
import { SignJWT } from "jose";

import { Checkout } from "./checkout";
import type { DoorbusterOptions } from "./client";

export const OPTIONS = Symbol("Doorbuster's options");

export const schema = gql`
  extend type Mutation {
    "Reserves a code for the active order, and gives its discount."
    applyDoorbusterCode(code: String!): Order!
    "Takes the code off the active order, and frees it."
    removeDoorbusterCode: Order!
  }
`;

@Resolver()
export class CodeResolver {
  constructor(private readonly checkout: Checkout, private readonly activeOrders: ActiveOrderService) {}

  @Mutation()
  @Transaction()
  @Allow(Permission.Owner)
  async applyDoorbusterCode(@Ctx() ctx: RequestContext, @Args("code") code: string): Promise<Order> {
    return this.checkout.apply(ctx, await this.cart(ctx), code);
  }

  @Mutation()
  @Transaction()
  @Allow(Permission.Owner)
  async removeDoorbusterCode(@Ctx() ctx: RequestContext): Promise<Order> {
    return this.checkout.remove(ctx, await this.cart(ctx));
  }

  private async cart(ctx: RequestContext): Promise<ID> {
    const order = await this.activeOrders.getActiveOrder(ctx, undefined);
    if (!order) throw new UserInputError("Put something into the cart first.");
    return order.id;
  }
}

@Controller("doorbuster")
export class TokenController {
  constructor(@Inject(OPTIONS) private readonly options: DoorbusterOptions) {}

  @Get("token")
  @Header("Content-Type", "text/plain")
  @Header("Cache-Control", "no-store")
  async token(@Ctx() ctx: RequestContext, @Res({ passthrough: true }) response: ServerResponse): Promise<string> {
    if (ctx.activeUserId === undefined) {
      response.statusCode = 401; // Vendure would log an exception as an error, for every guest
      return "";
    }
    return new SignJWT()
      .setProtectedHeader({ alg: "HS256" })
      .setSubject(String(ctx.activeUserId))
      .setExpirationTime("15m")
      .sign(new TextEncoder().encode(this.options.jwtSecret));
  }
}
