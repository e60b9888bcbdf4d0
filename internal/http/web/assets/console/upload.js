// Sending a file: choose it, read the report of a dry run, confirm.

import { fill, h, icon } from "../lib/dom.js";
import { number, percent } from "../lib/format.js";
import { query } from "../lib/http.js";
import { button, explain, notice } from "../lib/widgets.js";
import { send } from "./api.js";
import { alertRegion, blame, field, form } from "./form.js";
import { column, table } from "./table.js";
import { keep, letGo } from "./typing.js";
import { warning } from "./wording.js";

const encodings = {
  "": "Unicode (UTF-8)", "windows-1252": "Western (Excel)", "windows-1250": "Central European", "windows-1251": "Cyrillic", "windows-1254": "Turkish",
  gbk: "Simplified Chinese", big5: "Traditional Chinese", shift_jis: "Japanese", "euc-kr": "Korean", "utf-16le": "UTF-16", macintosh: "Western (old Mac)",
};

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
function transfer(place, method, url, file, work, headers) {
  const label = h("span", `Sending ${file.name}…`);
  const bar = h("progress", { value: 0 });
  fill(place, h("label.field", label, bar));
  return send(method, url, file, headers, (share) => {
    fill(label, share < 1 ? `Sending ${file.name}: ${percent(share, 1)}` : `${work} ${file.name}…`);
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
  }).finally(() => fill(place));
}

function readingForm(reading, check, more) {
  return form(".inline", check,
    field("column", "Column to read", { value: reading.column, placeholder: "Detect" }),
    field("header", "The first line is", { value: reading.header, options: { "": "Detect", true: "A header", false: "Not a header" } }),
    field("encoding", "Encoding", { value: reading.encoding, options: encodings }),
    more,
    h("button", "Check again"));
}

export const sampleChips = ({ sample }) => sample.length > 0 && h("div.row", h("span.muted", "It starts with"), sample.map((item) => h("code.chip", item)));

export const sampleTable = (columns, rows) => [h("span.muted", "It starts with"), h("div.card", table(columns, rows))];

// doubt shows a refusal that may be overruled, with its examples.
function doubt({ code, values: { finding, count, examples = [] } }, reading, check) {
  const columns = [column("Line", (e) => e.line), examples.some((e) => e.text) && column("For example", (e) => h("code", e.text))];
  const accept = () => check({ accept: [reading.accept, code].filter(Boolean).join(",") });
  return [
    notice("bad", `${finding}: ${number(count)}. Mend the file and choose it again, unless you are sure that it is right.`),
    examples.length > 0 && h("div.card", table(columns, examples)),
    h("div.row", button("It is right as it is", accept, ".small.danger")),
  ];
}

function columnChoice({ field: name, values: { finding, columns } }, check) {
  const choose = (c) => button(`Read “${c.name}”`, () => check({ [name]: String(c.position) }), ".small");
  return [notice("warn", finding), h("div.row", columns.map(choose))];
}

// question returns the choice that a refusal leaves, if a button can make it.
function question(problem, reading, check) {
  if (problem?.field === "accept") return doubt(problem, reading, check);
  return problem?.code === "which_column" && problem.field !== "keep" && columnChoice(problem, check);
}

// The report shows its duplicates anyway, and whether the batch goes online is still to be chosen.
const isNews = ({ code }) => code !== "duplicates" && code !== "batch_offline";

// uploader takes the description of one kind of upload:
//   title, method  the words of the drop zone, and the request's method
//   url(values)    where it goes
//   start(file)    the values to begin with
//   settle(values) the values as they are sent
//   figures(report), sample(report, values), details(report), choices()  what the report and its form show
//   reading(values), offer(report, values, check)  further fields on how to read the file, and a short cut to them
//   suggest(report) the values with which a file's first report says that it should be read again, or null
//   verb(report)   the label of the button, or false if there is nothing to store
//   stored(report) is called at the end
// Only what a report has been shown for can be stored. Once it has a file, it outlasts redraws.
export function uploader(kind) {
  const view = h("div.stack", { tabindex: -1, "data-keep": location.pathname });
  const choices = h("div", kind.choices?.());

  const offerZone = () => fill(view, dropZone(kind.title, (file) => check(file, kind.start?.(file) ?? {}, true)));

  function start() {
    letGo(view);
    offerZone();
  }

  async function check(file, given, maySuggest = false) {
    keep(view);
    const reading = kind.settle?.(given) ?? given;
    const checkWith = (changed, suggesting) => check(file, { ...reading, accept: "", ...changed }, suggesting); // what was accepted may not hold of other columns
    const [findings, next] = [h("div.stack.live"), h("div.live")];
    const fields = readingForm(reading, (changed) => check(file, changed), kind.reading?.(reading));
    fields.addEventListener("input", () => fill(next, notice("info", "Check again, to see what your change does before anything is stored.")));
    const show = () => fill(view,
      h("div.row.spread", h("div", h("h3", file.name), h("small", "Nothing is stored yet.")), button("Choose another file", start, ".small")),
      findings, fields, next);
    try {
      const report = await transfer(view, kind.method, query(kind.url(reading), { dry_run: true }), file, "Checking");
      const suggested = maySuggest && kind.suggest?.(report);
      if (suggested) return checkWith(suggested);
      fill(findings, h("dl.stats", kind.figures(report)), (kind.sample ?? sampleChips)(report, reading), report.warning_details.filter(isNews).map(warning), kind.details?.(report),
        kind.offer?.(report, reading, checkWith));
      fill(next, kind.verb(report) && confirmation(file, reading, report));
      show().focus({ preventScroll: true });
    } catch (error) {
      show().focus({ preventScroll: true });
      const choice = question(error.problem, reading, (changed) => checkWith(changed, maySuggest));
      if (choice) fill(findings, choice);
      else if (!blame(fields, explain(error), error)) fill(findings, explain(error));
    }
  }

  function confirmation(file, reading, report) {
    const progress = h("div.live");
    const store = async (chosen, once) => {
      const stored = await transfer(progress, kind.method, query(kind.url(reading), chosen), file, "Storing", once);
      start();
      kind.stored(stored);
    };
    return form(".stack", store, progress, alertRegion(), h("div.row.spread", choices, h("button.primary", kind.verb(report))));
  }

  return offerZone();
}
