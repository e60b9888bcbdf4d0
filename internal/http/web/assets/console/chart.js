// Charts: a live line, and bars for the steps of a whole sale.

import { h, update } from "../lib/dom.js";
import { compact, count, number } from "../lib/format.js";

const spans = [[30e3, "30 seconds"], [60e3, "1 minute"], [120e3, "2 minutes"], [300e3, "5 minutes"]];
const [longest] = spans.at(-1);
const fewestBars = 30; // so that a sale of one second does not fill the chart
const units = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]];
const instant = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

// ceiling returns a round number, with a round half, that is no less than value.
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 8, 10].map((step) => step * magnitude).find((top) => top >= value);
}

const frame = (top, shapes, from, to) => [
  h("div.scale", [top, top / 2, 0].map((mark) => h("span", compact(mark)))),
  h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, h("path.rules", { d: "M0 0H100M0 50H100M0 100H100" }), shapes),
  h("div.span.row.spread", h("span", from), h("span", to)),
];

function plot(points) {
  const now = points.at(-1).at;
  const [span, spanName] = spans.find(([length]) => length >= now - points[0].at);
  const top = ceiling(Math.max(...points.map((point) => point.value)));
  const x = (point) => (100 - (100 * (now - point.at)) / span).toFixed(2);
  const y = (point) => (100 - (100 * point.value) / top).toFixed(2);
  const line = `M${points.map((point) => `${x(point)} ${y(point)}`).join("L")}h0`;
  return frame(top, [h("path.area", { d: `${line}V100H${x(points[0])}z` }), h("path.line", { d: line })], `${spanName} ago`, "now");
}

// chart starts with half a minute, and widens to hold what it has seen.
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

function stepName(seconds) {
  const [length, unit] = units.find(([length]) => seconds >= length);
  return seconds === length ? unit : count(seconds / length, unit);
}

function bars({ step_seconds: seconds, steps }) {
  const slots = Math.max(steps.length, fewestBars);
  const top = ceiling(Math.max(...steps.flatMap((step) => [step.won, step.returned])));
  const width = ((slots > 150 ? 100 : 80) / slots).toFixed(3);
  // A single claim beside thousands still gets a bar that can be seen.
  const bar = (i, value) => (value ? `M${((100 * i) / slots).toFixed(3)} 100v-${Math.max(1, (100 * value) / top).toFixed(2)}h${width}V100z` : "");
  const shape = (field) => h(`path.${field}`, { d: steps.map((step, i) => bar(i, step[field])).join("") });
  const start = Date.parse(steps[0].at);
  return frame(top, [shape("won"), shape("returned")], instant.format(start), instant.format(start + slots * seconds * 1000));
}

// saleChart draws a series of the report's timeline.
export function saleChart(title, series, headline) {
  const { steps } = series;
  const step = stepName(series.step_seconds);
  const returned = steps.reduce((sum, each) => sum + each.returned, 0);
  const summary = steps.length
    ? [`Claims per ${step}, ${number(Math.max(...steps.map((each) => each.won)))} at the peak.`, returned > 0 && [" ", h("span.returned", `${count(returned, "unit")} came back.`)]]
    : "Nobody has claimed yet.";
  return h("figure.card.chart.whole.info",
    h("figcaption.row.spread", h("div", h("h2", title), h("p.muted", summary)), headline && h("strong", headline)),
    steps.length > 0 && h("div.plot", { "aria-hidden": "true" }, bars(series)));
}
