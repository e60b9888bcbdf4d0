// Exports. A browser that follows a link tells the page nothing of a failure, so the page fetches the file itself.

import { h } from "../lib/dom.js";
import { Refusal } from "../lib/http.js";
import { busy, notice, sentence, toast } from "../lib/widgets.js";
import { refused } from "./api.js";

const fileLife = 60e3; // the browser has begun to save it by then

async function fetchFile(url) {
  const response = await fetch(url, { cache: "no-store" }).catch(() => refused(new Refusal(0)));
  if (!response.ok) refused(new Refusal(response.status, await response.json().catch(() => null)));
  if (response.headers.get("Content-Type")?.startsWith("text/html")) refused(new Refusal(0)); // from something in between
  const file = await response.blob().catch(() => refused(new Refusal(0, { detail: "It broke off before its end, so nothing was saved. Try again." })));
  return [file, response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1]];
}

// download saves what a link leads to, once all of it has come.
export function download(link) {
  const save = async () => {
    toast(notice("info", "The export is being made. Keep this tab open."));
    const [file, name = link.download] = await fetchFile(link.href);
    const url = URL.createObjectURL(file);
    h("a", { href: url, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(url), fileLife);
    toast(`Exported as ${name}.`);
  };
  return busy(link, save, (_words, refusal) => toast(notice("bad", `The export failed. ${sentence(refusal.message)}`)));
}
