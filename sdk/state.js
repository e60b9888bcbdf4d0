// What the clock makes of a coupon and of a claim, so that nobody waits for the next reading.

/** @import { Claim, Status } from "./types.js" */

/** @param {string | null | undefined} time @param {number} now */
export const reached = (time, now) => now >= Date.parse(time ?? "");

/** @param {Status} coupon @param {number} now @returns {Status["state"]} */
export function stateOf(coupon, now) {
  if (coupon.state === "ended" || reached(coupon.ends_at, now) || reached(coupon.valid_until, now)) return "ended";
  const opens = coupon.next_round_at ?? (coupon.state === "upcoming" ? coupon.starts_at : null);
  if (!reached(opens, now)) return coupon.state;
  return coupon.paused ? "paused" : "open";
}

/** @param {Claim} claim @param {number} now @returns {Claim["status"] | "outdated"} */
export function statusOf(claim, now) {
  if (claim.status === "held" && reached(claim.expires_at, now)) return "expired";
  return claim.status === "confirmed" && reached(claim.valid_until, now) ? "outdated" : claim.status;
}

/**
 * The status that a refusal has told, which spares a whole crowd of losers a reading.
 * @param {Status} coupon @param {"sold_out" | "paused"} state @param {number} now @returns {Status}
 */
export function refusedAs(coupon, state, now) {
  const round = reached(coupon.next_round_at, now) ? { round_started_at: coupon.next_round_at, next_round_at: undefined } : {};
  const told = state === "paused" ? { paused: true } : { paused: false, remaining: 0 };
  return { ...coupon, ...round, ...told, state, now: new Date(now).toISOString(), inferred: true };
}

/** The status with the price that a refusal has told. @param {Status} coupon @param {number} points_cost @param {number} now @returns {Status} */
export const repriced = (coupon, points_cost, now) => ({ ...coupon, points_cost, now: new Date(now).toISOString(), inferred: true });

/**
 * The status as it is for a user who has early access. A waiting list still opens at the public start.
 * @param {Status} coupon @returns {Status}
 */
export function withEarlyAccess(coupon) {
  const { early_access_at: starts_at, starts_at: forAll } = coupon;
  if (!starts_at || !forAll) return coupon;
  if (!reached(starts_at, Date.parse(coupon.now))) return { ...coupon, starts_at };
  const waitlist = coupon.allocation === "waitlist" && !(Date.parse(coupon.entries_open_at ?? "") > Date.parse(forAll));
  const stocked = coupon.remaining > 0 ? "open" : "sold_out";
  return { ...coupon, starts_at, state: coupon.paused ? "paused" : stocked, ...(waitlist ? { entries_open_at: forAll } : {}) };
}
