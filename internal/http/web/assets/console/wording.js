// Puts the API's refusals and warnings, which are written for programmers, into the words of the forms.
import { notice } from "../lib/widgets.js";
import { sections } from "./fields.js";

const byCode = {
  id_taken: "Another coupon, perhaps an archived one, has this id. Choose another.",
  no_such_audience: "One of these audiences has just been deleted. Reload the page.",
  private_address: "This address is inside your own network. Whoever runs Doorbuster must allow that first.",
  ref_reused: "An earlier try has gone through, with the values that it had. Look at the result before you send these too.",
  encoding: "Some characters cannot be read. Choose the encoding that the file was saved in, and check again.",
  stale: "A colleague was saving at the same moment. Save again.",
  sold_out: "No unit is available. An editor can add stock, or put a batch online.",
  insufficient_points: "The user has fewer points than that.",
};

// These are about a part of one field, or quote JSON. Each is [how it starts, its input, its words].
const byStart = [
  [/^rounds: at\b/, "round_at", "Give the times with commas between them, like 10:00, 20:00."],
  [/^rounds: units/, "round_units", "Say how many units each round adds."],
  [/^rounds: days/, "round_days", "Name days like sat, sun."],
  [/^rounds: time_zone/, "round_zone", "Name a time zone, like Europe/Berlin."],
  [/"code": "BLACKFRIDAY"/, "code", "Give the code that all share."],
  [/^"pattern"/, "pattern"],
  [/^a list's id/, "name", "Use 1 to 64 letters from A to Z, digits, - and _."],
];

// refine gives a refusal the input that it is about, and words that fit beside it.
export function refine(problem) {
  const [, field = problem.field, detail = problem.detail.replace(/^"pattern"/, "The pattern")] = byStart.find(([start]) => start.test(problem.detail)) ?? [];
  return { ...problem, field, detail: reword({ ...problem, detail }) };
}

const labels = {
  ...Object.fromEntries(sections.flatMap(([, , fields]) => fields).map(([name, label]) => [name, label])),
  url: "Address", events: "Events", reason: "Reason", amount: "Points", user_id: "User", role: "Role", public_value: "Public value",
  column: "Column to read", header: "The first line is", keep: "Columns to keep", expires_column: "Column with the last day",
  date_order: "Dates have", time_zone: "Days end in", balance_column: "Column with the points",
};

const choices = { true: "A header", false: "Not a header", dmy: "Day first", mdy: "Month first", ymd: "Year first", my: "Month and year only" };

const labelled = (name) => (Object.hasOwn(labels, name) ? `“${labels[name]}”` : name);

// What stands in quotes is the user's own text, and stays as it is.
function reword({ code, field, detail }) {
  return byCode[code] ?? detail
    .replace(/ \((GET|POST|PUT|PATCH|DELETE) \/v1\/[^)]*\)/, "")
    .replace(/^\w+/, (word) => (word === field && field !== "name" ? labelled(word) : word))
    .replace(/"[^"]*"|(?:add )?\?(\w+)=(\w*)|\b([a-z]+(?:_[a-z]+)+)(?:: true)?/g, (whole, parameter, value, name) => {
      if (name) return labelled(name);
      if (!parameter) return whole;
      return `${whole.startsWith("add") ? "choose " : ""}${labelled(parameter)}${value && `: ${choices[value] ?? value}`}`;
    });
}

export const warning = (details) => notice("warn", reword(details));
