// The plugin: a code won at Doorbuster gives its discount at Vendure's checkout.

import { type OrderProcess, type OrderState, PluginCommonModule, VendurePlugin } from "@vendure/core";

import { Checkout } from "./checkout";
import { Doorbuster, type DoorbusterOptions } from "./client";
import { hasCode, orderFields } from "./order";
import { CodeResolver, OPTIONS, schema, TokenController } from "./routes";

export type { DoorbusterOptions };

function orderProcess(): OrderProcess<OrderState> {
  let checkout: Checkout;
  return {
    init: (injector) => void (checkout = injector.get(Checkout)),
    onTransitionStart: (_from, to, { ctx, order }) => checkout.beforeTransition(ctx, order, to),
  };
}

@VendurePlugin({
  compatibility: "^3.8.0",
  imports: [PluginCommonModule],
  providers: [
    Checkout,
    { provide: OPTIONS, useFactory: () => DoorbusterPlugin.options },
    { provide: Doorbuster, useFactory: () => new Doorbuster(DoorbusterPlugin.options) },
  ],
  controllers: [TokenController],
  shopApiExtensions: { schema, resolvers: [CodeResolver] },
  configuration: (config) => {
    config.customFields.Order.push(...orderFields);
    config.promotionOptions.promotionConditions = [...config.promotionOptions.promotionConditions, hasCode];
    config.orderOptions.process = [...config.orderOptions.process, orderProcess()]; // last, so that the others have agreed
    return config;
  },
})
export class DoorbusterPlugin {
  private static options: DoorbusterOptions;

  static init(options: DoorbusterOptions): typeof DoorbusterPlugin {
    for (const name of ["url", "serviceKey", "jwtSecret"] as const) {
      if (!options[name]) throw new Error(`DoorbusterPlugin needs the option ${name}`);
    }
    DoorbusterPlugin.options = options;
    return DoorbusterPlugin;
  }
}
