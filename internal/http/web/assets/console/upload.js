// Sending a file: choose it, read the report of a dry run, confirm.

import { fill, h, icon } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { query } from "../lib/http.js";
import { button, explain } from "../lib/widgets.js";
import { send } from "./api.js";
import { alertRegion, field, form } from "./form.js";
import { warning } from "./layout.js";

function dropZone(title, chosen) {
  const take = ([file]) => file && chosen(file);
  const hover = (over) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", over);
    if (event.type === "drop") take(event.dataTransfer.files);
  };
  const zone = h("label.drop.empty", { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    icon("upload"), h("strong", title), h("small", "CSV, Excel, JSON or plain text. You see a report before anything is stored."),
    h("input.visually-hidden", { type: "file", onchange: (event) => take(event.target.files) }));
  return zone;
}

// transfer shows a progress bar in place. work names what the server does once it has the file.
function transfer(place, method, url, file, work) {
  const label = h("span", `Sending ${file.name}…`);
  const bar = h("progress", { value: 0 });
  fill(place, h("label.field", label, bar));
  return send(method, url, file, (share) => {
    fill(label, share < 1 ? `Sending ${file.name}: ${percent(share, 1)}` : `${work} ${file.name}…`);
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
  }).finally(() => fill(place));
}

function readingForm(reading, check, more) {
  return form(".inline", check,
    field("column", "Column to read", { value: reading.column, placeholder: "Detect" }),
    field("header", "The first line is", { value: reading.header, options: { "": "Detect", true: "A header", false: "Not a header" } }),
    more,
    h("button", "Check again"));
}

const sample = (report) => report.sample.length > 0 && h("div.row", h("span.muted", "It starts with"), report.sample.map((item) => h("code.chip", item)));

// The report shows its duplicates anyway, and whether the batch goes online is still to be chosen.
const isNews = (text) => !/^(Codes skipped as duplicates|The batch is offline)/.test(text);

// uploader takes the description of one kind of upload:
//   title, method  the words of the drop zone, and the request's method
//   url(file)      where it goes
//   figures(report), details(report), choices()  what the report and its form show
//   reading(values), offer(report, values, check)  further fields on how to read the file, and a short cut to them
//   verb(report)   the label of the button, or false if there is nothing to store
//   stored(report) is called at the end
export function uploader(kind) {
  const view = h("div.stack", { tabindex: -1 });
  const start = () => fill(view, dropZone(kind.title, check));

  async function check(file, reading = {}) {
    const show = (findings, next, offer) => fill(view,
      h("div.row.spread", h("div", h("h3", file.name), h("small", "Nothing is stored yet.")), button("Choose another file", start, ".small")),
      findings, offer, readingForm(reading, (changed) => check(file, changed), kind.reading?.(reading)), next);
    try {
      const report = await transfer(view, kind.method, query(kind.url(file), { ...reading, dry_run: true }), file, "Checking");
      show([h("dl.stats", kind.figures(report)), sample(report), report.warnings.filter(isNews).map(warning), kind.details?.(report)],
        kind.verb(report) && confirmation(file, reading, report),
        kind.offer?.(report, reading, (changed) => check(file, { ...reading, ...changed })));
    } catch (error) {
      show(explain(error));
    }
    view.focus({ preventScroll: true });
  }

  function confirmation(file, reading, report) {
    const progress = h("div.live");
    const url = kind.url(file);
    const store = async (choices) => kind.stored(await transfer(progress, kind.method, query(url, { ...reading, ...choices }), file, "Storing"));
    return form(".stack", store, progress, alertRegion(), h("div.row.spread", h("div", kind.choices?.()), h("button.primary", kind.verb(report))));
  }

  return start();
}
