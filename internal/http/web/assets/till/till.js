// What the till knows of the code in hand, and the requests that change that. Nothing here touches the page.
//
// A sale is one code on its way through the till. Its order_ref is fixed when the code is scanned, and its idempotency keys
// follow from that, so every repeat is the same request. Its phase is one of:
//
//   checking, unchecked    the check is under way, or got no answer
//   nameless               a shared code needs the customer's id
//   yes, no                the server's verdict
//   again                  this till has just redeemed the code, and it was scanned once more
//   redeeming, undoing     a change has been asked for, and nobody knows yet whether it was made
//   redeemed, undone       the server has confirmed the change

import { Refusal, jitter, root, send, sleep } from "../lib/http.js";

const tries = 2;
const retryPause = 500;
const { name, csrf } = document.body.dataset;
const storageKey = `doorbuster.till.${name}`;

// last is the sale that can be undone. waiting says that a request is under way, and signedOut that the session has ended.
export const till = { sale: null, last: null, ...JSON.parse(sessionStorage.getItem(storageKey)), waiting: false, signedOut: false, onChange() {} };

// inDoubt reports whether the ledger may differ from what the till knows. No other code is taken until that is settled.
export const inDoubt = () => ["redeeming", "undoing"].includes(till.sale?.phase);

// An open change outlasts a reload and a new sign-in. A verdict does not, since it may be stale by then.
function set(changes) {
  Object.assign(till, changes);
  sessionStorage.setItem(storageKey, JSON.stringify({ sale: inDoubt() ? till.sale : null, last: till.last }));
  till.onChange();
}

export const forget = () => inDoubt() || sessionStorage.removeItem(storageKey);

// crypto.randomUUID needs HTTPS.
const newRef = () => `till-${Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => byte.toString(16).padStart(2, "0")).join("")}`;

const needsSignIn = (refusal) => ["unauthenticated", "forbidden"].includes(refusal.reason);
const saysNothing = (refusal) => refusal.passing || ["unavailable", "busy"].includes(refusal.reason);

// ask resolves to {voucher}, to {refusal} if the server has decided against the request, or else to {signedOut}, which may be false.
async function ask(step, sale, more) {
  const body = { code: sale.code, order_ref: sale.ref, user_id: sale.user, ...more };
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": csrf, "Idempotency-Key": `${sale.ref}-${step}` };
  for (let attempt = 1; ; attempt++) {
    try {
      const answer = await send("POST", `${root}/v1/codes/${step}`, { body, headers });
      if (answer.body?.coupon?.id) return { voucher: answer.body }; // anything else comes from something in between
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (needsSignIn(error)) return { signedOut: true };
      if (!saysNothing(error)) return { refusal: { reason: error.reason, field: error.problem?.field, detail: error.message } };
    }
    if (attempt === tries) return { signedOut: false };
    await sleep(jitter(retryPause));
  }
}

function judge({ voucher, refusal }) {
  if (refusal) return { phase: refusal.field === "user_id" ? "nameless" : "no", refusal };
  if (!voucher) return { phase: "unchecked" };
  if (voucher.redeemable === true) return { phase: "yes", voucher };
  const own = till.last?.voucher;
  const again = voucher.status === "redeemed" && voucher.id === own?.id && voucher.redeemed_at === own.redeemed_at;
  return { phase: again ? "again" : "no", voucher, refusal: { reason: voucher.refusal } };
}

// check takes a new code in hand. The answer for an earlier code is dropped if it comes later.
export async function check(code, user) {
  const sale = { phase: "checking", code, user, ref: newRef() };
  set({ sale, waiting: true });
  const answer = await ask("check", sale);
  if (till.sale === sale) set({ sale: { ...sale, ...judge(answer) }, waiting: false, signedOut: answer.signedOut });
}

export function redeem(takings) {
  if (till.sale?.phase === "yes") settle({ ...till.sale, phase: "redeeming", takings, refusal: undefined });
}

export function undo() {
  if (till.last && !inDoubt()) settle({ ...till.last, phase: "undoing" });
}

// giveUp ends a redemption that is in doubt. It is completed first and then undone, since a copy of the request that is still
// on its way would otherwise redeem the code after the rollback.
export function giveUp() {
  if (till.sale?.phase === "redeeming" && !till.waiting) settle({ ...till.sale, unwanted: true });
}

export function retry() {
  if (till.waiting) return;
  if (inDoubt()) settle(till.sale);
  else if (till.sale?.phase === "unchecked") check(till.sale.code, till.sale.user);
}

async function settle(sale) {
  set({ sale, waiting: true });
  const redeeming = sale.phase === "redeeming";
  const answer = await (redeeming ? ask("redeem", sale, sale.takings) : ask("rollback", sale));
  const next = { ...sale, ...(redeeming ? afterRedeem(sale, answer) : afterRollback(sale, answer)) };
  if (redeeming && next.phase === "undoing") return settle(next);
  let { last } = till;
  if (next.phase === "redeemed") last = next;
  else if (next.phase === "undone" && last?.ref === sale.ref) last = null;
  set({ sale: next, last, waiting: false, signedOut: answer.signedOut });
}

function afterRedeem(sale, { voucher, refusal }) {
  if (refusal) return { phase: refusal.reason === "invalid" ? "yes" : "no", refusal, unwanted: false };
  if (voucher?.redeemed_for !== sale.ref) return {};
  return { phase: sale.unwanted ? "undoing" : "redeemed", voucher };
}

function afterRollback(sale, { voucher, refusal }) {
  if (voucher) return voucher.redeemed_for === sale.ref ? {} : { phase: "undone", voucher, refusal: undefined };
  if (!refusal) return {};
  // If another order has the code, this one no longer does.
  return { phase: ["already_redeemed", "reserved"].includes(refusal.reason) ? "undone" : "redeemed", refusal };
}
