// A shop's backend, written against the types that openapi-typescript makes of /openapi.json. It only has to compile.

import createClient from "openapi-fetch";
import type { paths } from "./api.js";

const api = createClient<paths>();

export async function buy(user: string, order_ref: string): Promise<boolean | undefined> {
  const claim = await api.POST("/v1/coupons/{id}/claims", { params: { path: { id: "spring" }, header: { "X-User-Id": user } } });
  if (claim.error) throw new Error(claim.error.reason);
  const paid = await api.POST("/v1/claims/{claim}/pay", { params: { path: { claim: claim.data.id } }, body: { order_ref } });
  const redeemed = await api.POST("/v1/codes/redeem", { body: { code: paid.data?.code ?? "", order_ref } });
  return redeemed.data?.redeemable;
}
