// A code as a QR, which the API draws.

import { deadline } from "./http.js";
import { jitter, sleep } from "./timers.js";

const [firstWait, longestWait] = [2000, 60_000];

/**
 * Makes a canvas show codes, and returns the function that sets the code. Without a code the canvas is hidden.
 * The API is asked once for each code, when the canvas comes into sight.
 * @param {HTMLCanvasElement} canvas @param {string} url the API's address @returns {(code?: string) => void}
 */
export function qrOn(canvas, url) {
  let [wanted, turn] = ["", 0];
  const sight = new IntersectionObserver((seen) => seen.some((change) => change.isIntersecting) && load(turn));

  /** @param {number} own */
  async function load(own) {
    sight.disconnect();
    for (let wait = firstWait; own === turn; wait = Math.min(2 * wait, longestWait)) {
      // What is no picture, such as a refusal, fails like an answer that never came.
      const picture = await fetch(`${url}/sdk/qr`, { method: "POST", body: wanted, signal: AbortSignal.timeout(deadline) })
        .then((answer) => answer.blob()).then(createImageBitmap).catch(() => null);
      if (own !== turn) return;
      canvas.hidden = !picture && canvas.isConnected;
      if (picture) return Object.assign(canvas, { width: picture.width, height: picture.height }).getContext("2d")?.drawImage(picture, 0, 0);
      if (!canvas.isConnected) return sight.observe(canvas);
      await sleep(jitter(wait));
    }
  }

  Object.assign(canvas, { role: "img", hidden: true });
  return (code = "") => {
    if (code === wanted) return;
    [wanted, turn] = [code, turn + 1];
    Object.assign(canvas, { width: 1, height: 1, hidden: !code }); // a new size wipes the old code
    sight.disconnect();
    if (code) sight.observe(canvas);
  };
}
