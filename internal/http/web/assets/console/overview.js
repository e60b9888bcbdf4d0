// A coupon's live figures. They come from its stock in Redis and from the ledger, so they cover every instance.

import { h, update } from "../lib/dom.js";
import { count, dateTime, lastDay, number, percent } from "../lib/format.js";
import { path, poll, root } from "../lib/http.js";
import { badge, card, explain } from "../lib/widgets.js";
import { get } from "./api.js";
import { chart } from "./chart.js";
import { groupLink } from "./coupons.js";
import { audienceRules, isDrawn } from "./fields.js";
import { onHealthChange, troubled } from "./health.js";
import { facts, stat } from "./layout.js";
import { agenda, allocations, duration, inSentences, roundsInWords } from "./outlook.js";
import { liveTimeline } from "./timeline.js";
import { hasDrafts } from "./typing.js";

const funnelDays = 30;
const funnelEvery = 15000; // it counts the ledger, which costs more than reading the stock

function figures({ stock: { total, available, offline, set_aside: aside, claimed, queued }, allocation, entrants, rounds }) {
  return [
    allocation !== "first_come" && stat("Entrants", entrants, allocations[allocation]),
    stat("Claimed", claimed, total ? `${percent(claimed, total)} of ${number(total)}` : "No stock yet"),
    stat("Available", available, rounds ? "Online, for this and later rounds" : "Online and unclaimed"),
    stat("Offline", offline, aside ? `${number(aside)} of them set aside` : "Held back"),
    stat("Backlog", queued, "Not recorded yet"),
  ];
}

function charts(watch) {
  const [rate, stock, backlog] = [chart("Claims per second now", "info"), chart("Stock available", "good"), chart("Backlog", "warn")];
  let last;
  watch(({ stock: { claimed, available, queued } }) => {
    const at = performance.now();
    // Claims that expire lower the count, which is no negative rate.
    rate.add(at, last ? (Math.max(0, claimed - last.claimed) * 1000) / (at - last.at) : 0);
    stock.add(at, available);
    backlog.add(at, queued);
    last = { at, claimed };
  });
  return h("div.charts", rate.view, stock.view, backlog.view);
}

function funnel({ total }) {
  const steps = { Visitors: total.visitors, Attempts: total.attempts, "Standing claims": total.standing, Redemptions: total.redemptions };
  const max = Math.max(1, ...Object.values(steps));
  return h("ol.funnel.padded.stack", Object.entries(steps).map(([label, value]) =>
    h("li", h("div.row.spread", label, h("strong", number(value))), h("progress", { value, max, "aria-hidden": "true" }))));
}

function terms(c) {
  return facts({
    "Kind of sale": allocations[c.allocation],
    "Entries open": c.entries_open_at && dateTime(c.entries_open_at),
    "Entries close": c.allocation === "raffle" && dateTime(c.entries_close_at ?? c.starts_at),
    [isDrawn(c) ? "Draw" : "Opens"]: c.starts_at ? dateTime(c.starts_at) : c.rounds ? "With the first round" : "When stock is online",
    "Early access": c.early_access && dateTime(c.early_access.starts_at),
    Ends: c.ends_at ? dateTime(c.ends_at) : "When it sells out",
    "Codes work until": c.valid_until && lastDay(c.valid_until),
    "A code works for": c.valid_for_seconds > 0 && duration(c.valid_for_seconds),
    "Shared code": c.code,
    Rounds: c.rounds && roundsInWords(c.rounds),
    Group: c.group && [groupLink(c.group), c.one_entry_per_group && ", with one entry for each shopper"],
    ...Object.fromEntries(Object.entries(audienceRules).map(([rule, label]) => [label, c.audience?.[rule]?.join(", ")])),
    "For each shopper": count(isDrawn(c) ? 1 : c.per_user_limit, "claim"),
    Price: [c.points_cost > 0 && count(c.points_cost, "point"), c.hold_seconds > 0 && "Paid at your shop"].filter(Boolean).join(". ") || "Free",
    "Time to pay": c.hold_seconds > 0 && duration(c.hold_seconds),
    "Public list": c.listed ? "Shown" : "Hidden",
    "Link for shoppers": h("a", { href: path`/shop?coupon=${c.id}`, target: "_blank" }, `${location.origin}${root}/shop?coupon=${c.id}`),
  });
}

const checkLabels = { stock: "Stock", pause: "Pause", end: "End", rounds: "Rounds", entries: "Entries", guests: "Guests" };

// readiness adds to the coupon's own checks those of the servers, and of this browser's typing.
function readiness(c) {
  const underWay = c.state !== "upcoming" && c.stock.claimed > 0;
  if (c.archived_at || (underWay && c.checks.every(({ code, passed }) => passed || code !== "guests"))) return null;
  const checks = [
    ...c.checks.map(({ code, passed, detail }) => [checkLabels[code], passed, detail.slice(0, -1), detail.slice(0, -1)]),
    ["Servers", troubled("api_down", "redis_down", "postgres_down") === false, "Answering", "Not answering"],
    ["Ledger", !troubled("stopped", "replaying"), "Whole", "Waits for the owner to resume"],
    ["Worker", !troubled("no_worker"), "Running", "None is running"],
    ["Settings", !hasDrafts(`/coupons/${c.id}/settings`), "Saved", "You have changes that are not saved"],
  ];
  const lines = checks.map(([label, holds, good, bad]) => [label, holds ? badge("ok", good) : badge("failure", bad)]);
  return card(checks.every(([, holds]) => holds) ? "Ready for the sale" : "Not ready for the sale", null, facts(Object.fromEntries(lines)));
}

export async function overviewTab({ url, watch, signal }) {
  const [ready, next, stats, rules, steps, views] = [h("div.live"), h("div.padded.stack"), h("dl.stats"), h("div"), h("div"), h("span")];
  const drawFunnel = async () => {
    const traffic = await get(`${url}/funnel`, { days: funnelDays });
    update(steps, funnel(traffic));
    update(views, `The last ${funnelDays} days, with ${count(traffic.total.views, "view")}. Visitors are an estimate.`);
  };
  await drawFunnel().catch((error) => update(steps, h("div.padded", explain(error))));
  poll(funnelEvery, signal, drawFunnel);
  let latest;
  onHealthChange(() => update(ready, readiness(latest)), signal);
  watch((c) => {
    update(ready, readiness((latest = c)));
    update(stats, figures(c));
    update(next, agenda(c), c.state !== "ended" ? h("p.muted", inSentences(c)) : h("p.muted", "The sale is over."));
    update(rules, terms(c));
  });
  return [h("div.columns", ready, card("What will happen", null, next)), stats, liveTimeline({ url, watch, signal }), charts(watch), h("div.columns",
    card("Funnel", views, steps),
    card("Terms", "What applies to new claims.", rules))];
}
