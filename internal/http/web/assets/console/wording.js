// Puts the API's refusals and warnings, which are written for programmers, into the words of the forms.
import { notice } from "../lib/widgets.js";
import { parts, sections } from "./fields.js";

const byCode = {
  id_taken: "Another coupon, perhaps an archived one, has this id. Choose another.",
  no_such_audience: "One of these audiences has just been deleted. Reload the page.",
  bad_list_id: "Use 1 to 64 letters from A to Z, digits, - and _.",
  private_address: "This address is inside your own network. Whoever runs Doorbuster must allow that first.",
  ref_reused: "An earlier try has gone through, with the values that it had. Look at the result before you send these too.",
  encoding: "Some characters cannot be read. Choose the encoding that the file was saved in, and check again.",
  stale: "A colleague was saving at the same moment. Save again.",
  sold_out: "No unit is available. An editor can add stock, or put a batch online.",
  insufficient_points: "The user has fewer points than that.",
};

// inputs has the form's input for each of the API's names that differs from it.
const inputs = {
  ...Object.fromEntries(Object.entries(parts).flatMap(([outer, inner]) => Object.entries(inner).map(([input, name]) => [`${outer}.${name}`, input]))),
  early_access: "early_starts_at", "early_access.starts_at": "early_starts_at", "early_access.audience": "early_starts_at",
};

const labels = {
  ...Object.fromEntries(sections.flatMap(([, , fields]) => fields).map(([name, label]) => [name, label])),
  url: "Address", events: "Events", reason: "Reason", amount: "Points", user_id: "User", role: "Role", coupons: "Only these coupons", expires_at: "Works until", public_value: "Public value",
  column: "Column to read", header: "The first line is", keep: "Columns to keep", expires_column: "Column with the last day",
  pattern: "Pattern", count: "How many", quantity: "How many",
  date_order: "Dates have", time_zone: "Days end in", balance_column: "Column with the points",
};

const choices = { true: "A header", false: "Not a header", dmy: "Day first", mdy: "Month first", ymd: "Year first", my: "Month and year only" };

function wordsOf({ text, input, value }) {
  if (input === "early_access.audience") return "Early access";
  const name = inputs[input] ?? input;
  if (!Object.hasOwn(labels, name)) return text;
  const onShow = document.querySelector(`.coupon-form [name="${name}"]`)?.labels?.[0]?.textContent; // a draw gives “Opens” another label
  return `“${onShow ?? labels[name]}”${value ? `: ${choices[value] ?? value}` : ""}`;
}

const reword = ({ code, detail, parts: sentence }) => byCode[code] ?? sentence?.map(wordsOf).join("") ?? detail;

// refine gives a refusal the form's input that it is about, and words that fit beside it.
export function refine(problem) {
  const inner = problem.parts?.find(({ input }) => input)?.input;
  const field = problem.code === "bad_list_id" ? "name" : inputs[inner] ?? inputs[problem.field] ?? problem.field;
  return { ...problem, field, detail: reword(problem) };
}

export const warning = (details) => notice("warn", reword(details));
