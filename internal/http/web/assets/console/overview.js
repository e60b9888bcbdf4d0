// A coupon's live figures. They come from its stock in Redis and from the ledger, so they cover every instance.

import { h, update } from "../lib/dom.js";
import { count, dateTime, lastDay, number, percent } from "../lib/format.js";
import { path, poll, root } from "../lib/http.js";
import { badge, card, explain } from "../lib/widgets.js";
import { get } from "./api.js";
import { chart } from "./chart.js";
import { audienceRules } from "./fields.js";
import { onHealthChange, troubled } from "./health.js";
import { facts, stat } from "./layout.js";
import { liveTimeline } from "./timeline.js";
import { hasDrafts } from "./typing.js";

const funnelDays = 30;
const funnelEvery = 15000; // it counts the ledger, which costs more than reading the stock

function figures({ total, available, offline, set_aside: aside, claimed, queued }) {
  return [
    stat("Claimed", claimed, total ? `${percent(claimed, total)} of ${number(total)}` : "No stock yet"),
    stat("Available", available, "Online and unclaimed"),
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
    Opens: c.starts_at ? dateTime(c.starts_at) : "When stock is online",
    "Early access": c.early_access && dateTime(c.early_access.starts_at),
    Ends: c.ends_at ? dateTime(c.ends_at) : "When it sells out",
    "Codes work until": c.valid_until && lastDay(c.valid_until),
    "A code works for": c.valid_for_seconds > 0 && count(c.valid_for_seconds, "second"),
    "Shared code": c.code,
    Rounds: c.rounds && `${number(c.rounds.units)} at ${c.rounds.at.join(", ")} (${[...c.rounds.days ?? [], c.rounds.time_zone].join(", ")})`,
    "Next round": c.next_round_at && dateTime(c.next_round_at),
    Group: c.group && (c.one_entry_per_group ? `${c.group}, with one entry for each shopper` : c.group),
    ...Object.fromEntries(Object.entries(audienceRules).map(([rule, label]) => [label, c.audience?.[rule]?.join(", ")])),
    "For each shopper": count(c.per_user_limit, "claim"),
    Price: c.points_cost ? count(c.points_cost, "point") : "Free",
    "Time to pay": c.hold_seconds > 0 && count(c.hold_seconds, "second"),
    "Public list": c.listed ? "Shown" : "Hidden",
    "Link for shoppers": h("a", { href: path`/shop?coupon=${c.id}`, target: "_blank" }, `${location.origin}${root}/shop?coupon=${c.id}`),
  });
}

function readiness(c) {
  const over = c.state === "ended";
  if (c.archived_at || (c.state !== "upcoming" && c.stock.claimed > 0)) return null;
  const checks = [
    ["Stock", c.stock.available > 0, `${number(c.stock.available)} online`, "None is online"],
    ["Pause", !c.paused, "Not paused", "Paused"],
    ["Servers", troubled("api_down", "redis_down", "postgres_down") === false, "Answering", "Not answering"],
    ["Ledger", !troubled("stopped", "replaying"), "Whole", "Waits for the owner to resume"],
    ["Worker", !troubled("no_worker"), "Running", "None is running"],
    ["Settings", !hasDrafts(`/coupons/${c.id}/settings`), "Saved", "You have changes that are not saved"],
    ["End", !over, c.ends_at ? "Still to come" : "None is set", "In the past"],
  ];
  const lines = checks.map(([label, holds, good, bad]) => [label, holds ? badge("ok", good) : badge("failure", bad)]);
  return card(checks.every(([, holds]) => holds) ? "Ready for the sale" : "Not ready for the sale", null, facts(Object.fromEntries(lines)));
}

export async function overviewTab({ url, watch, signal }) {
  const [ready, stats, rules, steps, views] = [h("div.live"), h("dl.stats"), h("div"), h("div"), h("span")];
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
    update(stats, figures(c.stock));
    update(rules, terms(c));
  });
  return [ready, stats, liveTimeline({ url, watch, signal }), charts(watch), h("div.columns",
    card("Funnel", views, steps),
    card("Terms", "What applies to new claims.", rules))];
}
