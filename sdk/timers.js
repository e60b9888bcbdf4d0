// Waiting, in ways that keep a crowd apart.

import { Refusal } from "./http.js";

/** @param {number} ms */
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Sleeps, but wakes within a second once the device is online again. @param {number} ms @returns {Promise<void>} */
export const sleepOffline = (ms) => new Promise((wake) => {
  const soon = () => setTimeout(wake, 1000 * Math.random());
  addEventListener("online", soon, { once: true });
  setTimeout(() => wake(removeEventListener("online", soon)), ms);
});

/** Spreads a wait, so that a crowd does not come back all at once. @param {number} ms */
export const jitter = (ms) => ms * (1 + Math.random() / 2);

/**
 * Runs step again and again while the page is visible, until signal aborts. A refusal only delays it.
 * @param {number} every @param {AbortSignal | null | undefined} signal @param {() => unknown} step @param {(refusal: Refusal) => void} [failed]
 */
export async function poll(every, signal, step, failed) {
  for (await sleep(jitter(every)); !signal?.aborted; await sleep(jitter(every))) {
    try {
      if (!globalThis.document?.hidden) await step();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      failed?.(error);
      await sleep(error.retryAfter);
    }
  }
}
