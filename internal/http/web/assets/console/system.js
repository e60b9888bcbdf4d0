// What is running, what is locked, and what could not be recorded.

import { h, update } from "../lib/dom.js";
import { number, words } from "../lib/format.js";
import { path, poll } from "../lib/http.js";
import { badge, button, card, empty, explain, time, toast } from "../lib/widgets.js";
import { get, may, post, remove } from "./api.js";
import { askButton } from "./form.js";
import { onHealthChange } from "./health.js";
import { page, redraw } from "./layout.js";
import { actions, column, list, numeric, table } from "./table.js";

const mostInstances = 1000;
const readEvery = 10000;

const checkColumns = [
  column("Check", (c) => h("div", h("strong", words(c.name)), h("small", c.server))),
  column("Result", (c) => badge(c.status, c.status === "ok" ? "Fine" : undefined)),
  column("Finding", (c) => h("div", c.detail, h("small", c.advice))),
];

const instanceColumns = [
  column("Instance", (i) => h("div", h("strong", i.role === "api" ? "API" : "Worker"), " ", i.coordinator && badge("coordinator"), h("small", i.id))),
  column("Host", (i) => h("div", i.host, h("small", i.addr))),
  column("Version", (i) => h("code", i.version)),
  column("Started", (i) => time(i.started_at)),
  column("Clock skew", (i) => `${number(i.clock_skew_ms)} ms`),
  numeric("Database connections", (i) => i.db_connections),
];

function forceButton({ name }) {
  const text = "Do this only if its holder is stuck. Whatever the holder has not committed is refused.";
  return askButton({ title: `Force ${name} open?`, text, verb: "Force open" }, async (_none, once) => {
    await remove(path`/locks/${name}`, once);
    return "The lock is open.";
  });
}

const lockColumns = [
  column("Lock", (l) => h("code", l.name)),
  column("Mode", (l) => words(l.mode)),
  column("Held by", (l) => h("div", l.label, h("small", l.owner))),
  column("Lease ends", (l) => time(l.expires_at)),
  actions(forceButton),
];

function letterButtons({ id }) {
  const replay = async () => {
    await post(`/dead-letters/${id}/replay`);
    toast("The entry is recorded.");
    redraw();
  };
  const question = { title: `Discard dead letter ${id}?`, text: "Any claims in it are never recorded.", verb: "Discard" };
  return [button("Replay", replay, ".small"), askButton(question, (_none, once) => remove(`/dead-letters/${id}`, once).then(() => "The entry is discarded."))];
}

const letterColumns = [
  column("Letter", (l) => h("strong", l.id)),
  column("Cause", (l) => l.cause),
  column("Set aside", (l) => time(l.created_at)),
  may("owner") && actions(letterButtons),
];

// current returns an element that keeps showing what read gives, or why that cannot be had.
async function current(signal, read) {
  const view = h("div");
  const draw = async () => update(view, await read().catch((error) => h("div.padded", explain(error))));
  await draw();
  poll(readEvery, signal, draw);
  onHealthChange(draw, signal);
  return view;
}

export async function systemPage({ signal }) {
  const [checks, instances, locks, letters] = await Promise.all([
    async () => table(checkColumns, (await get("/doctor")).checks),
    async () => table(instanceColumns, (await get("/instances", { limit: mostInstances })).items),
    may("owner") && (() => list("/locks", lockColumns, empty("lock", "No lock is held", "Uploads, rebuilds and edits hold one while they run."))),
    () => list("/dead-letters", letterColumns, empty("check", "No dead letters", "Everything that was queued could be recorded.")),
  ].map((read) => read && current(signal, read)));
  return page({ title: "System", hint: "The processes behind the sales. This page keeps itself current.", actions: button("Refresh", redraw) },
    card("Instances", "APIs and workers with a recent heartbeat.", instances),
    card("Checks", "Those of the command doorbuster doctor.", checks),
    locks && card("Locks", "Claims never wait for these.", locks),
    card("Dead letters", "Queue items that could not be recorded.", letters));
}
