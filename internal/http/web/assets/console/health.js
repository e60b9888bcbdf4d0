// The notice on every page that says which part is down.
import { update } from "../lib/dom.js";
import { poll, unlessRefused } from "../lib/http.js";
import { notice } from "../lib/widgets.js";
import { get } from "./api.js";

const [askEvery, patience] = [2000, 8000];
const silence = { code: "api_down", detail: "Doorbuster is not answering this page, so what it shows may be out of date. If your connection works, shoppers cannot claim either." };

let troubles;
const changes = new EventTarget();

// troubled is undefined until the first answer.
export const troubled = (...codes) => troubles?.some(({ code }) => !codes.length || codes.includes(code));

export const onHealthChange = (listener, signal) => changes.addEventListener("change", listener, { signal });

// onHealthy calls the listener for every answer that finds all parts up. An outage
// can be over between two questions, and is then no change.
export function onHealthy(listener, signal) {
  changes.addEventListener("answer", () => troubled("api_down", "redis_down", "postgres_down") || listener(), { signal });
}

async function ask() {
  const found = await get("/health", {}, patience).then((health) => health.troubles, (refusal) => {
    unlessRefused(refusal);
    return [refusal.problem?.code?.endsWith("_down") ? refusal.problem : silence];
  });
  const changed = String(found.map(({ code }) => code)) !== String(troubles?.map(({ code }) => code));
  troubles = found;
  update(document.getElementById("health"), troubles.map(({ detail }) => notice("bad", detail)));
  if (changed) changes.dispatchEvent(new Event("change"));
  changes.dispatchEvent(new Event("answer"));
}

export async function watchHealth() {
  document.addEventListener("visibilitychange", ask);
  await ask();
  poll(askEvery, null, ask);
}
