// The ways to add a batch: a file, generated codes, or a quantity.

import { h } from "../lib/dom.js";
import { count, lastDay, number, zone } from "../lib/format.js";
import { query } from "../lib/http.js";
import { button, card, notice, toast } from "../lib/widgets.js";
import { post } from "./api.js";
import { alertRegion, ask, field, form } from "./form.js";
import { redraw, stat } from "./layout.js";
import { column, table } from "./table.js";
import { sampleChips, sampleTable, uploader } from "./upload.js";

const skipsShown = 10;

const skipColumns = [column("Line", (s) => s.line), column("Code", (s) => h("code", s.code)), column("Why it is skipped", (s) => s.why)];

const amountField = () => field("amount", "How many", { type: "number", min: 1, required: true });
const onlineField = () => field("online", "Put it online at once", { type: "checkbox", hint: "Otherwise nobody can claim it until you say so." });

function outcome({ added, online }) {
  return added ? `${number(added)} added. The batch is ${online ? "online" : "offline"}.` : notice("warn", "Nothing was new, so no batch was made.");
}

function stored(report) {
  toast(outcome(report));
  redraw();
}

function skips({ skipped, duplicates, expired }) {
  const more = duplicates + expired > skipsShown && h("p.more.muted", `And ${number(duplicates + expired - skipsShown)} more`);
  return skipped.length > 0 && h("div.card", table(skipColumns, skipped.slice(0, skipsShown)), more);
}

function cards(report, { time_zone }) {
  const rows = report.sample_rows;
  const kept = [...new Set(rows.flatMap((row) => Object.keys(row.details ?? {})))];
  const dated = rows.some((row) => row.last_day);
  const inWords = (row) => (time_zone ? row.last_day : lastDay(row.valid_until));
  if (!kept.length && !dated) return sampleChips(report);
  return sampleTable([
    column("Code", (row) => h("code.chip", row.code)),
    ...kept.map((name) => column(name, (row) => row.details?.[name])),
    dated && column("Last day", (row) => (row.valid_until ? inWords(row) : "None")),
  ], rows);
}

// Days end in the browser's zone unless another is typed.
const settleDays = ({ time_zone, date_order, ...reading }) => (reading.expires_column ? { ...reading, date_order, time_zone: time_zone || zone } : reading);

function cardFields(reading) {
  const dated = Boolean(reading.expires_column);
  const orders = { "": "Detect", dmy: "Day first", mdy: "Month first", ymd: "Year first", my: "Month and year only" };
  return [
    field("keep", "Columns to keep", { value: reading.keep, placeholder: "None" }),
    field("expires_column", "Column with the last day", { value: reading.expires_column, placeholder: "None" }),
    dated && field("date_order", "Dates have", { value: reading.date_order, options: orders }),
    dated && field("time_zone", "Days end in", { value: reading.time_zone }),
  ];
}

const namesPIN = (column) => /(^|[^a-z])pin([^a-z]|$)/i.test(column);
const namesLastDay = (column) => /expir|valid.?(until|to|thr)|ablauf|gültig.?bis/i.test(column);

// A card is of no use without its PIN, so columns that plainly hold one, or the last day, are read unless staff say otherwise.
function plainColumns({ ignored_columns: ignored }) {
  const [pins, days] = [ignored.filter(namesPIN), ignored.filter(namesLastDay)];
  if (!pins.length && days.length !== 1) return null;
  return { keep: pins.join(","), expires_column: days.length === 1 ? days[0] : "" };
}

function offerToKeep({ ignored_columns: ignored }, reading, check) {
  const keep = (name) => button(`Keep “${name}”`, () => check({ keep: [reading.keep, name].filter(Boolean).join(",") }), ".small");
  const expire = (name) => button(`Codes expire by “${name}”`, () => check({ expires_column: name }), ".small");
  return ignored.length > 0 && h("div.stack",
    notice("info", `These columns are not stored: ${ignored.join(", ")}. A column that you keep, such as a PIN, is shown with its code.`),
    h("div.row", ignored.map(keep), !reading.expires_column && ignored.filter((name) => /expir|valid|until|end|ablauf|gültig/i.test(name)).map(expire)));
}

function codeUploader(url) {
  return uploader({
    title: "Drop a file of codes here, or choose one",
    method: "POST",
    url: (reading) => query(url, reading),
    figures: (r) => [stat("New codes", r.added, r.column && `From the column “${r.column}”`), stat("Duplicates", r.duplicates, "These are skipped")],
    settle: settleDays,
    sample: cards,
    details: skips,
    reading: cardFields,
    suggest: plainColumns,
    offer: offerToKeep,
    choices: onlineField,
    verb: (r) => r.added > 0 && `Add ${count(r.added, "code")}`,
    stored,
  });
}

function generate(url) {
  const pattern = field("pattern", "Pattern", { value: "SALE-####-####", required: true, hint: "Each # becomes a random letter or digit." });
  ask({ title: "Generate codes", text: "Doorbuster makes up the codes for you.", verb: "Generate", fields: [amountField(), pattern, onlineField()] },
    async ({ amount, pattern, online }, once) => outcome(await post(query(url, { online }), { generate: { count: Number(amount), pattern } }, once)));
}

function quantityForm(url) {
  const add = async ({ amount, online }, once) => stored(await post(query(url, { online }), { quantity: Number(amount) }, once));
  return form(".padded.stack", add, h("div.fields", amountField()), alertRegion(), h("div.row.spread", onlineField(), h("button.primary", "Add units")));
}

export function addStockCard(coupon, url) {
  if (coupon.kind === "shared") return card("Add uses", `How often ${coupon.code} can be used in all.`, quantityForm(url));
  if (coupon.kind === "counted") return card("Add stock", "This coupon has no codes, only a number of units.", quantityForm(url));
  return card("Add codes", "Upload your own, or have them made.", h("div.padded", codeUploader(url)), button("Generate codes", () => generate(url)));
}
