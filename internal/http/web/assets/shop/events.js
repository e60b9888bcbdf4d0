// Keeps the shopper's own things up to date, by the event stream.

import { Refusal, jitter, path, sleep } from "../lib/http.js";
import { notice, toast } from "../lib/widgets.js";
import { call, signedIn } from "./api.js";
import { changed, loadCheckIns, loadEntries, loadInbox, loadPoints, loadWallet, readWishes } from "./state.js";

const firstWait = 1000;
const longestWait = 30000;

// A reading that is refused is made up for by the next event, or the next connection.
function unlessRefused(error) {
  if (!(error instanceof Refusal)) throw error;
}

const refresh = (...loaders) => Promise.all(loaders.map((load) => load().catch(unlessRefused)));
const refreshAll = () => refresh(loadWallet, loadEntries, loadInbox, loadPoints, loadCheckIns, () => readWishes().then(changed));

// listen resolves, once the stream has ended, to whether it had opened.
async function listen() {
  const { ticket } = (await call("POST", "/v1/me/events/tickets")).body;
  const source = new EventSource(path`/v1/me/events?ticket=${ticket}`);
  let opened = false;
  source.onopen = () => {
    opened = true;
    refreshAll(); // whatever happened before now is in these
  };
  source.addEventListener("claim", () => refresh(loadWallet, loadPoints));
  source.addEventListener("reset", () => refresh(loadWallet, loadEntries, loadPoints, loadInbox));
  source.addEventListener("entry", () => refresh(loadEntries));
  source.addEventListener("notice", ({ data }) => {
    toast(notice("info", JSON.parse(data).text));
    refresh(loadInbox);
  });
  await new Promise((ended) => (source.onerror = ended));
  source.close(); // by itself it would come back with a ticket that has run out
  return opened;
}

// follow falls back on polling for as long as no stream is to be had.
export async function follow() {
  for (let wait = firstWait; !signedIn.aborted; await sleep(jitter(wait))) {
    const opened = await listen().catch(unlessRefused);
    wait = opened ? firstWait : Math.min(2 * wait, longestWait);
    if (!opened && !signedIn.aborted) await refreshAll();
  }
}
