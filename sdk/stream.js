// One connection to the event stream. It is read by fetch, since an EventSource can
// send no token, and does not tell why it was refused or for how long.

import { Refusal } from "./http.js";

const longestSilence = 40000; // the server says something every 15 seconds

/**
 * Calls hear for each frame, until the stream ends or signal aborts. It rejects with a Refusal if the stream does not open.
 * @param {string} url
 * @param {{headers: Record<string, string>, timeout: number, signal?: AbortSignal}} options
 * @param {(frame: Record<string, string>) => void} hear A frame has an id, and may have an event and its data.
 */
export async function listen(url, { headers, timeout, signal }, hear) {
  if (signal?.aborted) return;
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  let silence = setTimeout(hangUp, timeout);
  signal?.addEventListener("abort", hangUp);
  try {
    const reader = await open(url, headers, connection.signal);
    for (let rest = ""; ; ) {
      clearTimeout(silence);
      silence = setTimeout(hangUp, longestSilence);
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      if (value === undefined) return;
      const frames = (rest + value).split("\n\n");
      rest = frames.pop() ?? "";
      frames.map(fieldsOf).forEach((frame) => hear(frame));
    }
  } finally {
    clearTimeout(silence);
    signal?.removeEventListener("abort", hangUp);
    hangUp();
  }
}

/** @param {string} url @param {Record<string, string>} headers @param {AbortSignal} signal */
async function open(url, headers, signal) {
  const response = await fetch(url, { headers: { ...headers, Accept: "text/event-stream" }, signal }).catch(() => undefined);
  if (response?.ok && response.body && response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
    return response.body.pipeThrough(new TextDecoderStream()).getReader();
  }
  if (!response || response.ok) throw new Refusal(0);
  throw new Refusal(response.status, await response.json().catch(() => null), response.headers.get("Retry-After"));
}

/** @param {string} frame @returns {Record<string, string>} */
const fieldsOf = (frame) => Object.fromEntries(frame.split("\n").map((line) => line.split(/: (.*)/s)));
