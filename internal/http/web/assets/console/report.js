// A coupon's totals, and the audit that checks them.

import { fill, h } from "../lib/dom.js";
import { calendarDay, count, number, percent, words, zone } from "../lib/format.js";
import { recordedStatuses, stands } from "../lib/status.js";
import { button, card, empty, notice } from "../lib/widgets.js";
import { get, post } from "./api.js";
import { ask } from "./form.js";
import { stat } from "./layout.js";
import { column, numeric, table } from "./table.js";

const findingColumns = [
  column("Finding", (f) => h("strong", words(f.kind))),
  column("Detail", (f) => f.detail),
  column("User", (f) => f.user_id),
  column("Claim", (f) => f.claim_id && h("code", f.claim_id)),
];

function verdict({ ok, findings, truncated, unchecked, units, claimed }) {
  return [
    ok ? notice("good", `All is well: ${count(units, "unit")} checked, ${number(claimed)} of them claimed.`)
      : notice("bad", `${truncated ? "Over " : ""}${count(findings.length, "fault")} found. A rebuild puts live stock back in step with the record.`),
    unchecked.map((part) => notice("warn", `Not checked, because the sale kept moving: ${part}`)),
    !ok && h("div.card", table(findingColumns, findings)),
  ];
}

function auditCard(url, editable) {
  const result = h("div.stack", { role: "status" }, h("p.muted", "An audit changes nothing, and is safe during a sale."));
  const audit = async () => fill(result, verdict(await get(`${url}/audit`)));
  const question = { title: "Rebuild live stock?", text: "Shoppers are asked to wait while it runs. No recorded claim is touched.", verb: "Rebuild" };
  const rebuild = () => ask(question, () => post(`${url}/rebuild`).then(() => "Live stock is rebuilt."));
  return card("Audit", "Compares live stock with the record, unit by unit.", h("div.padded", result),
    h("div.row", editable && button("Rebuild", rebuild), button("Run an audit", audit, ".primary")));
}

export async function reportTab({ url, editable }) {
  const report = await get(`${url}/report`, { tz: zone });
  const { confirmed, redeemed } = report.by_status;
  const over = recordedStatuses.filter((status) => !stands({ status }));
  const fellThrough = over.reduce((sum, status) => sum + report.by_status[status], 0);
  const tallies = [
    numeric("Claims", (t) => t.claims),
    ...recordedStatuses.filter((status) => report.by_status[status]).map((status) => numeric(words(status), (t) => t.by_status[status])),
  ];
  const batchColumns = [column("Batch", (b) => h("strong", b.id, b.deleted && " (deleted)")), numeric("Units", (b) => b.size), numeric("Unclaimed", (b) => b.unclaimed)];
  return [
    h("dl.stats",
      stat("Claims", report.claims, "Of any status"),
      stat("Redeemed", redeemed, `${percent(redeemed, confirmed + redeemed)} of the confirmed`),
      stat("Fell through", fellThrough, words(over.join(", "))),
      stat("Points", report.points, "Spent by shoppers")),
    card("By day", `In your zone, ${zone}.`, report.claims
      ? table([column("Day", (d) => h("strong", calendarDay(d.day))), ...tallies], report.by_day)
      : empty("clock", "Nothing to count yet", "Days appear here once there are claims.")),
    report.by_batch.length > 0 && card("By batch", null, table([...batchColumns, ...tallies], report.by_batch)),
    auditCard(url, editable),
  ];
}
