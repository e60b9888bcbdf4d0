// The camera, in browsers that read codes themselves.

import { sleep } from "../lib/http.js";

const lookEvery = 120;
const formats = ["qr_code", "code_128", "code_39", "data_matrix", "aztec", "pdf417", "ean_13"];

// offerCamera shows the button if the browser can scan. The camera runs until it has read one code, and the function returned stops it.
export function offerCamera(button, video, scanned, failed) {
  const label = button.textContent;
  let detector, session;

  function stop() {
    session = undefined;
    video.srcObject?.getTracks().forEach((track) => track.stop());
    Object.assign(video, { srcObject: null, hidden: true });
    button.textContent = label;
  }

  async function scan(own) {
    button.textContent = "Stop the camera";
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
    if (session !== own) return stream.getTracks().forEach((track) => track.stop());
    await Object.assign(video, { srcObject: stream, hidden: false }).play();
    for (; session === own; await sleep(lookEvery)) {
      const found = await detector.detect(video);
      if (session === own && found.length === 1) { // of several, nobody knows which is meant
        stop();
        scanned(found[0].rawValue);
      }
    }
  }

  button.addEventListener("click", () => {
    if (session) return stop();
    const own = (session = {});
    scan(own).catch((error) => {
      if (session !== own) return;
      stop();
      failed(error.name === "NotAllowedError" ? "The browser may not use the camera. Allow that in its settings, or type the code." : "The camera does not work. Type the code.");
    });
  });
  document.addEventListener("visibilitychange", () => document.hidden && stop());
  globalThis.BarcodeDetector?.getSupportedFormats().then((known) => {
    if (!known.includes("qr_code") || !navigator.mediaDevices) return;
    detector = new BarcodeDetector({ formats: formats.filter((format) => known.includes(format)) });
    button.hidden = false;
  });
  return stop;
}
