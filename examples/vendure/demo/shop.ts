// A shop on loopback for `make examples`. It sells one mug for 100 dollars, and the coupons spring and friday take 10% off.

import {
  bootstrap, CurrencyCode, DefaultJobQueuePlugin, DefaultLogger, dummyPaymentHandler, JobQueueService, LanguageCode, LogLevel, Populator,
  ProductService, ProductVariantService, PromotionService, RequestContextService,
} from "@vendure/core";

import { DoorbusterPlugin } from "../src";

function env(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

async function main(): Promise<void> {
  process.env.VENDURE_DISABLE_TELEMETRY = "true";
  const app = await bootstrap({
    apiOptions: { hostname: "127.0.0.1", port: Number(env("PORT")), cors: false },
    authOptions: { tokenMethod: "bearer", requireVerification: false, superadminCredentials: { identifier: "admin", password: env("ADMIN_PASSWORD") } },
    dbConnectionOptions: { type: "postgres", url: env("DATABASE_URL"), synchronize: true },
    paymentOptions: { paymentMethodHandlers: [dummyPaymentHandler] },
    logger: new DefaultLogger({ level: LogLevel.Error }),
    plugins: [
      DefaultJobQueuePlugin.init({}),
      DoorbusterPlugin.init({ url: env("DOORBUSTER_URL"), serviceKey: env("DOORBUSTER_SERVICE_KEY"), jwtSecret: env("DOORBUSTER_JWT_SECRET") }),
    ],
  });
  await app.get(Populator).populateInitialData({
    defaultLanguage: LanguageCode.en,
    defaultZone: "World",
    countries: [{ code: "US", name: "United States", zone: "World" }],
    taxRates: [{ name: "None", percentage: 0 }],
    shippingMethods: [{ name: "Free", price: 0 }],
    paymentMethods: [{ name: "Card", handler: { code: dummyPaymentHandler.code, arguments: [{ name: "automaticSettle", value: "true" }] } }],
    collections: [],
  });

  const ctx = await app.get(RequestContextService).create({ apiType: "admin", currencyCode: CurrencyCode.USD });
  const named = (name: string) => [{ languageCode: LanguageCode.en, name, slug: name, description: "" }];
  const mug = await app.get(ProductService).create(ctx, { translations: named("mug") });
  await app.get(ProductVariantService).create(ctx, [{ productId: mug.id, sku: "mug", price: 10000, stockOnHand: 1000, translations: named("mug") }]);
  for (const coupon of ["spring", "friday"]) {
    await app.get(PromotionService).createPromotion(ctx, {
      enabled: true,
      translations: [{ languageCode: LanguageCode.en, name: coupon }],
      conditions: [{ code: "doorbuster_code", arguments: [{ name: "coupon", value: coupon }] }],
      actions: [{ code: "order_percentage_discount", arguments: [{ name: "discount", value: "10" }] }],
    });
  }
  await app.get(JobQueueService).start();
  console.log("The shop is open.");
}

main().catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});
