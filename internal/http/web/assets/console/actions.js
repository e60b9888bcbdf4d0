// The action log.

import { h } from "../lib/dom.js";
import { empty, time } from "../lib/widgets.js";
import { couponLink, page } from "./layout.js";
import { column, list } from "./table.js";

const columns = [
  column("When", (a) => time(a.at)),
  column("Who", (a) => a.actor),
  column("Action", (a) => h("code.chip", a.action)),
  column("Coupon", (a) => couponLink(a.coupon_id)),
  column("Detail", (a) => a.detail),
];

export async function actionsPage() {
  const none = empty("clock", "Nothing has been done yet", "Every change and every export appears here, with the key that made it.");
  return page({ title: "Action log", hint: "Who did what, newest first." }, h("div.card", await list("/actions", columns, none)));
}
