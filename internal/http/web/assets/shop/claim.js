// Claiming: the retries that the API asks for, and plain words for each outcome.

import { Refusal, jitter, path, sleep } from "../lib/http.js";
import { stands } from "../lib/status.js";
import { sentence } from "../lib/widgets.js";
import { call, get } from "./api.js";
import { remember } from "./state.js";

const maxTries = 8;
const firstWait = 500;
const longestWait = 8000;

const refusals = {
  sold_out: "Sorry, the last one has just gone.",
  entry_required: "This offer goes to those who enter.",
  not_started: "This sale has not opened yet.",
  ended: "Sorry, this sale is over.",
  paused: "This sale is paused. Try again in a little while.",
  limit_reached: "You already have as many as one shopper can get.",
  cap_reached: "Too many have been claimed from your network.",
  insufficient_points: "You do not have enough points for this one.",
  not_eligible: "This offer is for selected shoppers only.",
  forbidden: "This offer can only be claimed through the shop itself.",
  not_found: "This offer is no longer there.",
  unauthenticated: "Your sign-in has run out. Sign in again to claim.",
};

const endings = {
  ...refusals,
  not_paid: "It was not paid in time.",
  by_shop: "The shop cancelled it.",
};
export const endingOf = (claim) => endings[claim.reason] ?? "This claim did not go through. You can try again.";

const waitBefore = (attempt, retryAfter = 0) => jitter(Math.max(retryAfter, Math.min(longestWait, firstWait * 2 ** attempt)));

export async function patiently(send, onWait) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await send();
    } catch (error) {
      if (!error.passing || attempt + 1 === maxTries) throw error;
      onWait();
      await sleep(waitBefore(attempt, error.retryAfter));
    }
  }
}

// A key is kept until its outcome is known, so that neither a retry nor another tap takes a second unit.
const keys = new Map();

async function send(id, tell) {
  if (!keys.has(id)) keys.set(id, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const crowded = () => tell("info", "It is busy right now. We keep trying for you…");
  const answer = await patiently(() => call("POST", path`/v1/coupons/${id}/claims`, { "Idempotency-Key": keys.get(id) }), crowded);
  let claim = answer.body;
  for (let attempt = 0; answer.status === 202 && claim.status === "pending" && attempt < maxTries; attempt++) {
    tell("info", "Nearly there. Your claim is being confirmed…");
    await sleep(waitBefore(attempt));
    claim = await patiently(() => get(answer.headers.get("Location")), crowded);
  }
  return { claim, unconfirmed: answer.status === 202 && claim.status === "pending" };
}

function outcome({ claim, unconfirmed }) {
  if (unconfirmed) return ["info", "This is taking a while. The result will appear in your wallet."];
  if (!stands(claim)) return ["warn", endingOf(claim)];
  if (claim.status === "held") return ["good", "It is reserved for you. Pay at the shop to keep it."];
  return ["good", claim.code ? `It is yours! Your code is ${claim.code}.` : "It is yours!"];
}

// claim calls tell(tone, words) with each step, and last with the outcome.
export async function claim(id, tell) {
  try {
    const result = await send(id, tell);
    keys.delete(id);
    remember(result.claim);
    tell(...outcome(result));
  } catch (error) {
    if (!error.passing) keys.delete(id);
    tell(...refusalOf(error));
  }
}

export function refusalOf(error) {
  if (!(error instanceof Refusal)) throw error;
  if (error.passing) return ["bad", "We could not get through. Try again: you will not get two."];
  return ["warn", refusals[error.reason] ?? sentence(error.message)];
}
