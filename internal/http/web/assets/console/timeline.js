// The course of a whole sale, from the ledger.

import { h, update } from "../lib/dom.js";
import { poll } from "../lib/http.js";
import { explain } from "../lib/widgets.js";
import { get } from "./api.js";
import { saleChart } from "./chart.js";

const [checkEvery, longestRest] = [1000, 60e3];
const restFactor = 20; // a reading counts the ledger, so the page rests this many times as long as the last one took

// duration gives seconds in their two largest units, as in "2 h 5 min".
export function duration(seconds) {
  if (seconds < 60) return `${seconds.toLocaleString(undefined, { maximumSignificantDigits: 3 })} s`;
  const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "min"], [seconds % 60, "s"]];
  const first = parts.findIndex(([n]) => n >= 1);
  return parts.slice(first, first + 2).filter(([n]) => n >= 1).map(([n, unit]) => `${Math.floor(n)} ${unit}`).join(" ");
}

export function timelineCharts(timeline) {
  const [first] = timeline.sell_outs;
  const soldOut = first && `${timeline.sell_outs.length > 1 || first.after === "round" ? "First sold" : "Sold"} out in ${duration(first.seconds)}`;
  return [saleChart("The whole sale", timeline, soldOut), timeline.rush && saleChart("To the first sell-out", timeline.rush)];
}

// liveTimeline returns charts that are read again whenever the coupon's stock has moved. The page does not wait for them.
export function liveTimeline({ url, watch, signal }) {
  const view = h("div.stack");
  let [stock, drawn, restUntil] = [];
  watch((c) => (stock = JSON.stringify(c.stock)));
  const draw = async () => {
    const [seen, start] = [stock, performance.now()];
    if (seen === drawn || start < restUntil) return;
    restUntil = Infinity;
    try {
      update(view, timelineCharts(await get(`${url}/timeline`)));
      drawn = seen;
    } finally {
      restUntil = start + Math.min(longestRest, restFactor * (performance.now() - start));
    }
  };
  draw().catch((error) => update(view, explain(error)));
  poll(checkEvery, signal, draw);
  return view;
}
