// Adding a code file: choose it, read the report of a dry run, confirm.

import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { query } from "../lib/http.js";
import { button, explain, notice, toast } from "../lib/widgets.js";
import { alertRegion, field, form } from "./form.js";
import { redraw, stat } from "./layout.js";
import { column, table } from "./table.js";
import { dropZone, transfer } from "./transfer.js";

const skipsShown = 10;

const skipColumns = [column("Line", (s) => s.line), column("Code", (s) => h("code", s.code)), column("Why it is skipped", (s) => s.why)];

export const onlineField = () => field("online", "Put it online at once", { type: "checkbox", hint: "Otherwise nobody can claim it until you say so." });

export function announce(report) {
  const outcome = `${number(report.added)} added. The batch is ${report.online ? "online" : "offline"}.`;
  toast(report.added ? outcome : notice("warn", "Nothing in it was new, so no batch was made."));
  redraw();
}

function findings(report) {
  const unlisted = report.duplicates - skipsShown;
  return [
    h("dl.stats", stat("New codes", report.added, report.column && `From the column “${report.column}”`), stat("Duplicates", report.duplicates, "These are skipped")),
    report.sample.length > 0 && h("div.row", h("span.muted", "It starts with"), report.sample.map((code) => h("code.chip", code))),
    report.warnings.map((warning) => notice("warn", warning)),
    report.skipped.length > 0 && h("div.card", table(skipColumns, report.skipped.slice(0, skipsShown)), unlisted > 0 && h("p.more.muted", `And ${number(unlisted)} more`)),
  ];
}

function readingForm(reading, check) {
  return form(".inline", check,
    field("column", "Column with the codes", { value: reading.column, placeholder: "Detect" }),
    field("header", "The first line is", { value: reading.header, options: { "": "Detect", true: "A header", false: "A code" } }),
    h("button", "Check again"));
}

export function uploader(url) {
  const view = h("div.stack", { tabindex: -1 });
  const start = () => fill(view, dropZone("Drop a file of codes here, or choose one", "CSV, Excel, JSON or plain text. You see a report before anything is stored.", check));

  async function check(file, reading = {}) {
    // The dry run asks for an online batch, or it would warn of a choice that is still to be made.
    const dryRun = transfer("POST", query(url, { ...reading, dry_run: true, online: true }), file, "Checking");
    fill(view, dryRun.view);
    const outcome = await dryRun.done.then((report) => [findings(report), report.added > 0 && confirmation(file, reading, report)], (error) => [explain(error)]);
    fill(view,
      h("div.row.spread", h("div", h("h3", file.name), h("small", "Nothing is stored yet.")), button("Choose another file", start, ".small")),
      outcome[0], readingForm(reading, (changed) => check(file, changed)), outcome[1]);
    view.focus({ preventScroll: true });
  }

  function confirmation(file, reading, report) {
    const progress = h("div.live");
    const store = async ({ online }) => {
      const upload = transfer("POST", query(url, { ...reading, online: Boolean(online) }), file, "Storing");
      fill(progress, upload.view);
      announce(await upload.done.finally(() => fill(progress)));
    };
    return form(".stack", store, progress, alertRegion(), h("div.row.spread", onlineField(), h("button.primary", `Add ${count(report.added, "code")}`)));
  }

  return start();
}
