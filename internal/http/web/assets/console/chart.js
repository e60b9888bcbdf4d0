// A live line chart. It starts with half a minute, and widens to hold what it has seen.

import { h, update } from "../lib/dom.js";
import { compact, number } from "../lib/format.js";

const spans = [[30e3, "30 seconds"], [60e3, "1 minute"], [120e3, "2 minutes"], [300e3, "5 minutes"]];
const [longest] = spans.at(-1);

// ceiling returns a round number, with a round half, that is no less than value.
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 8, 10].map((step) => step * magnitude).find((top) => top >= value);
}

function plot(points) {
  const now = points.at(-1).at;
  const [span, spanName] = spans.find(([length]) => length >= now - points[0].at);
  const top = ceiling(Math.max(...points.map((point) => point.value)));
  const x = (point) => (100 - (100 * (now - point.at)) / span).toFixed(2);
  const y = (point) => (100 - (100 * point.value) / top).toFixed(2);
  const line = `M${points.map((point) => `${x(point)} ${y(point)}`).join("L")}h0`;
  return [
    h("div.scale", [top, top / 2, 0].map((mark) => h("span", compact(mark)))),
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      h("path.rules", { d: "M0 0H100M0 50H100M0 100H100" }),
      h("path.area", { d: `${line}V100H${x(points[0])}z` }),
      h("path.line", { d: line })),
    h("div.span.row.spread", h("span", `${spanName} ago`), h("span", "now")),
  ];
}

export function chart(title, tone) {
  const [latest, drawing] = [h("strong"), h("div.plot", { "aria-hidden": "true" })];
  let points = [];
  return {
    view: h(`figure.card.chart.${tone}`, h("figcaption.row.spread", h("h2", title), latest), drawing),
    add(at, value) {
      points = [...points.filter((point) => at - point.at <= longest), { at, value }];
      update(latest, number(value));
      update(drawing, plot(points));
    },
  };
}
