// One coupon: its heading, which stays live, and its tabs.

import { h, update } from "../lib/dom.js";
import { path, poll } from "../lib/http.js";
import { notice, toast } from "../lib/widgets.js";
import { get, may, patch } from "./api.js";
import { batchesTab } from "./batches.js";
import { claimsTab } from "./claims.js";
import { stateBadge } from "./coupons.js";
import { entriesTab } from "./entries.js";
import { toggle } from "./form.js";
import { jobsTab } from "./jobs.js";
import { backToCoupons, page, redraw } from "./layout.js";
import { nextUp } from "./outlook.js";
import { overviewTab } from "./overview.js";
import { reportTab } from "./report.js";
import { settingsTab } from "./settings.js";
import { shareTab } from "./share.js";
import { warning } from "./wording.js";

const [pollEvery, patience] = [1000, 8000];

const allTabs = {
  overview: ["Overview", overviewTab],
  stock: ["Stock", batchesTab],
  share: ["Share", shareTab],
  entries: ["Entries", entriesTab],
  claims: ["Claims", claimsTab],
  lists: ["Lists", jobsTab],
  report: ["Report", reportTab],
  settings: ["Settings", settingsTab],
};

function pauseButton(url, { paused }) {
  return toggle(url, paused ? "Resume the sale" : "Pause the sale", async () => {
    await patch(url, { paused: !paused });
    toast(paused ? "The sale is no longer paused." : "The sale is paused. Nobody can claim until you resume it.");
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
  const [title, hint, actions, warnings] = [h("span"), h("div.row"), h("div.row"), h("div.stack.live", { role: "status" })];
  watch((c) => {
    update(title, c.name);
    update(hint, stateBadge(c), h("code.chip", c.id), nextUp(c));
    update(actions, editable && pauseButton(url, c));
    update(warnings, c.warning_details.map(warning));
  });
  const body = await tabs[current][1]({ coupon, url, editable, watch, signal });
  poll(pollEvery, signal, async () => {
    const fresh = await get(url, {}, patience);
    if (fresh.archived_at !== coupon.archived_at) return redraw();
    watchers.forEach((watcher) => watcher(fresh));
  }, () => update(warnings, notice("warn", "These figures are out of date.")));

  return page({ title, crumb: backToCoupons(), hint, actions },
    h("nav.tabs", { "aria-label": "Coupon" }, Object.entries(tabs).map(([name, [label]]) =>
      h("a", { href: `/admin${url}/${name}`, "aria-current": name === current && "page" }, label))),
    warnings, body);
}
