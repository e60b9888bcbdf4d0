// What the plugin keeps on an order, and the promotion condition that reads it.

import { type CustomFieldConfig, LanguageCode, type Order, PromotionCondition } from "@vendure/core";

import type { Takings, Use } from "./client";

declare module "@vendure/core/dist/entity/custom-entity-fields" {
  interface CustomOrderFields {
    doorbusterCode: string | null;
    doorbusterCoupon: string | null;
    doorbusterUser: string | null;
  }
}

// They are read-only in both APIs, or a shopper could give themselves the discount.
export const orderFields: CustomFieldConfig[] = [
  { name: "doorbusterCode", type: "string", readonly: true },
  { name: "doorbusterCoupon", type: "string", readonly: true },
  { name: "doorbusterUser", type: "string", readonly: true, public: false },
];

export const hasCode = new PromotionCondition({
  code: "doorbuster_code",
  description: [{ languageCode: LanguageCode.en, value: "If the order has a code of the Doorbuster coupon { coupon }" }],
  args: { coupon: { type: "string" } },
  check: (_ctx, order, args) => Boolean(args.coupon) && order.customFields.doorbusterCoupon === args.coupon,
});

export function useOf({ code, customFields }: Order): Use | undefined {
  if (!customFields.doorbusterCode) return undefined;
  return { code: customFields.doorbusterCode, order_ref: code, user_id: customFields.doorbusterUser ?? undefined };
}

/** Vendure gives every currency the same number of places, which is its precision, and Doorbuster those of ISO 4217. */
export function takingsOf({ totalWithTax, currencyCode: currency }: Order, store: string, precision: number): Takings {
  let places = 2;
  if (/BIF|CLP|DJF|GNF|ISK|JPY|KMF|KRW|PYG|RWF|UGX|VND|VUV|XAF|XOF|XPF/.test(currency)) places = 0;
  if (/BHD|IQD|JOD|KWD|LYD|OMR|TND/.test(currency)) places = 3;
  return { amount: Math.round(totalWithTax * 10 ** (places - precision)), currency, store: store.slice(0, 64) };
}
