// One request, and the ways in which it fails.

export const deadline = 6000;

/** A problem that the API answered with. Status 0 means that no answer of the API's came. */
export class Refusal extends Error {
  /** @param {number} status @param {{reason?: string, detail?: string, code?: string, field?: string, remaining?: number, points_cost?: number} | null} [problem] @param {string | null} [retryAfter] */
  constructor(status, problem, retryAfter) {
    super(problem?.detail ?? "The server cannot be reached. Check your connection and try again.");
    this.status = status;
    this.reason = problem?.reason ?? "unavailable";
    this.problem = problem;
    this.retryAfter = Number(retryAfter) * 1000 || 0;
  }

  /** Whether to send the same request again. Its outcome may be unknown. */
  get passing() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/** Lets a bug through, and swallows a refusal. @param {unknown} error */
export function unlessRefused(error) {
  if (!(error instanceof Refusal)) throw error;
}

/**
 * Sends one request, within a deadline.
 * @template T
 * @param {string} method @param {string | URL} url @param {{body?: object, headers?: Record<string, string>, timeout?: number, cache?: RequestCache}} [options]
 * @returns {Promise<{status: number, headers: Headers, body: T}>}
 */
export async function send(method, url, { body, headers, timeout = deadline, cache } = {}) {
  let response, answer;
  try {
    // A public answer must not come from the cache, which would set the clock and the stock back. The API forbids caching
    // of the others itself, and "no-store" would make the browser send a preflight ahead of each of them.
    cache ??= headers?.Authorization ? "default" : "no-store";
    response = await fetch(url, { method, headers, body: JSON.stringify(body), cache, signal: AbortSignal.timeout(timeout) });
    answer = response.status === 204 || method === "HEAD" ? null : await response.json();
  } catch {
    // What is not JSON comes from something in between, such as a proxy or a hotel's portal.
    throw new Refusal(0, null, response?.headers.get("Retry-After"));
  }
  if (!response.ok) throw new Refusal(response.status, answer, response.headers.get("Retry-After"));
  return { status: response.status, headers: response.headers, body: answer };
}
