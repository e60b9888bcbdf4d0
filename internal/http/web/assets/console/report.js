// A coupon's totals, takings and timeline, and the audit that checks them.

import { fill, h } from "../lib/dom.js";
import { calendarDay, count, dateTime, number, percent, words, zone } from "../lib/format.js";
import { recordedStatuses, stands } from "../lib/status.js";
import { button, card, empty, notice } from "../lib/widgets.js";
import { get, post } from "./api.js";
import { ask } from "./form.js";
import { couponLink, stat } from "./layout.js";
import { column, numeric, table } from "./table.js";
import { duration, timelineCharts } from "./timeline.js";

// money writes minor units. The API says how many places the currency has, since a browser's own table has fewer for some.
function money(amount, { currency, decimals }) {
  if (!currency) return "";
  const style = { style: "currency", currency, minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (amount / 10 ** decimals).toLocaleString(undefined, style);
}

const figure = (title, cell) => ({ ...column(title, cell), style: ".number" });

function takingsCards({ by_currency: currencies, by_store: stores, stores_left_out: leftOut }) {
  const amounts = (title, field) => stores.some((sum) => sum[field]) && figure(title, (sum) => money(sum[field], sum));
  const sums = [
    numeric("Orders", (sum) => sum.orders), amounts("Paid", "paid"), amounts("Redeemed", "redeemed"), amounts("Undone", "undone"),
    currencies.length > 0 && figure("Takings", (sum) => sum.currency && h("strong", money(sum.amount, sum))),
  ];
  return [
    currencies.length > 0 && card("Takings", "What your shop reported, less rollbacks and cancelled payments.",
      table([column("Currency", (sum) => h("strong", sum.currency)), ...sums], currencies)),
    stores.some((sum) => sum.store) && card("By store", leftOut && `${number(leftOut)} more are left out. The export of claims has all.`,
      table([column("Store", (sum) => (sum.store ? h("strong", sum.store) : "None named")), ...sums], stores)),
  ];
}

const sellOutColumns = [
  column("Opening", (s) => h("strong", words(s.after))),
  column("At", (s) => dateTime(s.opened_at)),
  figure("Sold out in", (s) => duration(s.seconds)),
  numeric("Claimed by then", (s) => s.claimed),
];

function groupCard({ name, coupons, coupons_left_out: leftOut }, own) {
  return card(`Group ${name}`, `A shopper may hold only one of these.${leftOut ? ` ${number(leftOut)} older ones are left out.` : ""}`, table([
    column("Coupon", (c) => [c.coupon_id === own ? h("strong", c.name) : couponLink(c.coupon_id, c.name), c.archived && " (archived)"]),
    numeric("All claims", (c) => c.claims),
    numeric("Standing", (c) => c.standing),
    numeric("Redeemed", (c) => c.by_status.redeemed),
    numeric("Unclaimed", (c) => c.unclaimed),
    figure("Sold out in", (c) => c.sell_out && duration(c.sell_out.seconds)),
    coupons.some((c) => c.takings.length) && figure("Takings", (c) => c.takings.length > 0 && h("div", c.takings.map((sum) => h("div", money(sum.amount, sum))))),
  ], coupons));
}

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
  const rebuild = () => ask(question, (_none, once) => post(`${url}/rebuild`, undefined, once).then(() => "Live stock is rebuilt."));
  return card("Audit", "Compares live stock with the record, unit by unit.", h("div.padded", result),
    h("div.row", editable && button("Rebuild", rebuild), button("Run an audit", audit, ".primary")));
}

export async function reportTab({ url, editable }) {
  const report = await get(`${url}/report`, { tz: zone });
  const { confirmed, redeemed } = report.by_status;
  const over = recordedStatuses.filter((status) => !stands({ status }));
  const fellThrough = over.reduce((sum, status) => sum + report.by_status[status], 0);
  const tallies = [
    numeric("All claims", (t) => t.claims),
    ...recordedStatuses.filter((status) => report.by_status[status]).map((status) => numeric(words(status), (t) => t.by_status[status])),
  ];
  const batchColumns = [column("Batch", (b) => h("strong", b.id, b.deleted && " (deleted)")), numeric("Units", (b) => b.size), numeric("Unclaimed", (b) => b.unclaimed)];
  return [
    h("dl.stats",
      stat("All claims", report.claims, "Of any status"),
      stat("Standing claims", report.standing, "Held, confirmed, redeemed"),
      stat("Redeemed", redeemed, `${percent(redeemed, confirmed + redeemed)} of the confirmed`),
      stat("Fell through", fellThrough, words(over.join(", "))),
      stat("Points", report.points, "Spent by shoppers")),
    takingsCards(report.takings),
    report.timeline.steps.length > 0 && timelineCharts(report.timeline),
    report.timeline.sell_outs.length > 1 && card("Sell-outs", "After each round or restock.", table(sellOutColumns, report.timeline.sell_outs)),
    report.group && groupCard(report.group, report.coupon_id),
    card("By day", `In your zone, ${zone}.`, report.claims
      ? table([column("Day", (d) => h("strong", calendarDay(d.day))), ...tallies], report.by_day)
      : empty("clock", "Nothing to count yet", "Days appear here once there are claims.")),
    report.by_batch.length > 0 && card("By batch", null, table([...batchColumns, ...tallies], report.by_batch)),
    report.by_address.length > 0 && card("Addresses with the most accounts", "The exports of claims and entries have each account’s address_hash.",
      table([column("Address hash", (a) => h("code", a.address_hash)), numeric("Accounts", (a) => a.accounts)], report.by_address)),
    auditCard(url, editable),
  ];
}
