// Calls to the API, and the timers around them.

// Refusal is a problem that the API answered with. Status 0 means that no answer came.
export class Refusal extends Error {
  constructor(status, problem, retryAfter) {
    super(problem?.detail ?? "The server cannot be reached. Check your connection and try again.");
    this.status = status;
    this.reason = problem?.reason ?? "unavailable";
    this.retryAfter = Number(retryAfter) * 1000 || 0;
  }

  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

// request resolves to {status, headers, body}, or rejects with a Refusal.
export async function request(method, url, { body, headers, signal } = {}) {
  let response, text;
  try {
    // The public routes may be cached for a second, which would set the clock and the stock back.
    response = await fetch(url, { method, headers, signal, body: JSON.stringify(body), cache: "no-store" });
    text = await response.text();
  } catch {
    throw new Refusal(0);
  }
  const answer = response.headers.get("Content-Type")?.includes("json") && text ? JSON.parse(text) : null;
  if (!response.ok) throw new Refusal(response.status, answer, response.headers.get("Retry-After"));
  return { status: response.status, headers: response.headers, body: answer };
}

// path`/coupons/${id}` escapes what is put in.
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

// query leaves out the parameters that are empty.
export function query(url, parameters) {
  const given = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return given ? url + (url.includes("?") ? "&" : "?") + given : url;
}

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

// jitter spreads a wait, so that a crowd does not come back all at once.
export const jitter = (milliseconds) => milliseconds * (1 + Math.random() / 2);

// poll runs step again and again while the page is visible, until signal aborts.
export async function poll(milliseconds, signal, step, failed) {
  for (;;) {
    await sleep(milliseconds);
    if (signal?.aborted) return;
    if (document.hidden) continue;
    try {
      await step();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      failed?.(error);
      await sleep(jitter(error.retryAfter));
    }
  }
}
