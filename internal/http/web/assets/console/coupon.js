// One coupon: its heading, which stays live, and its tabs.

import { h, update } from "../lib/dom.js";
import { path, poll } from "../lib/http.js";
import { button, notice, toast } from "../lib/widgets.js";
import { get, may, patch } from "./api.js";
import { batchesTab } from "./batches.js";
import { claimsTab } from "./claims.js";
import { schedule, stateBadge } from "./coupons.js";
import { entriesTab } from "./entries.js";
import { backToCoupons, page, redraw, warning } from "./layout.js";
import { overviewTab } from "./overview.js";
import { reportTab } from "./report.js";
import { settingsTab } from "./settings.js";

const pollEvery = 1000;

const allTabs = {
  overview: ["Overview", overviewTab],
  stock: ["Stock", batchesTab],
  entries: ["Entries", entriesTab],
  claims: ["Claims", claimsTab],
  report: ["Report", reportTab],
  settings: ["Settings", settingsTab],
};

function pauseButton(url, { paused }) {
  return button(paused ? "Resume the sale" : "Pause the sale", async () => {
    await patch(url, { paused: !paused });
    toast(paused ? "The sale is running again." : "The sale is paused. Nobody can claim until you resume it.");
    redraw();
  }, paused ? ".primary" : "");
}

export async function couponPage({ id, tab, signal }) {
  const url = path`/coupons/${id}`;
  const coupon = await get(url);
  const tabs = Object.fromEntries(Object.entries(allTabs).filter(([name]) => name !== "entries" || coupon.allocation !== "first_come"));
  const current = Object.hasOwn(tabs, tab) ? tab : "overview";
  const editable = may("editor") && !coupon.archived_at;

  // watch calls back with the coupon as it is now, and again with each reading.
  const watchers = [];
  const watch = (watcher) => {
    watchers.push(watcher);
    watcher(coupon);
  };
  const [hint, actions, warnings] = [h("div.row"), h("div.row"), h("div.stack.live", { role: "status" })];
  watch((c) => {
    update(hint, stateBadge(c), h("code.chip", c.id), schedule(c));
    update(actions, editable && pauseButton(url, c));
    update(warnings, c.warnings.map(warning));
  });
  const body = await tabs[current][1]({ coupon, url, editable, watch, signal });
  poll(pollEvery, signal, async () => {
    const fresh = await get(url);
    watchers.forEach((watcher) => watcher(fresh));
  }, () => update(warnings, notice("bad", "The server is not answering, so these figures are out of date.")));

  return page({ title: coupon.name, crumb: backToCoupons(), hint, actions },
    h("nav.tabs", { "aria-label": "Coupon" }, Object.entries(tabs).map(([name, [label]]) =>
      h("a", { href: `/admin${url}/${name}`, "aria-current": name === current && "page" }, label))),
    warnings, body);
}
