// Calls to the API, and the timers around them.

export { Refusal, jitter, poll, send, sleep, unlessRefused } from "../../../sdk/doorbuster.js";

// root is the prefix under which a proxy serves the pages, or "".
export const root = new URL("../../..", import.meta.url).pathname.slice(0, -1);

// path`/coupons/${id}` escapes what is put in.
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

// query leaves out the parameters that are empty.
export function query(url, parameters) {
  const given = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return given ? url + (url.includes("?") ? "&" : "?") + given : url;
}
