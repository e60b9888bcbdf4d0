// The daily check-in, with its month.

import { h, update } from "../lib/dom.js";
import { poll } from "../lib/http.js";
import { card, toast } from "../lib/widgets.js";
import { action, client, get, onChange, say, shopper } from "./state.js";

const { lang, time_zone: timeZone } = shopper.shop;
const monthName = new Intl.DateTimeFormat(lang, { month: "long", timeZone: "UTC" });
const initial = new Intl.DateTimeFormat(lang, { weekday: "narrow", timeZone: "UTC" });
const shopDay = new Intl.DateTimeFormat("sv", { timeZone }); // like 2027-03-01
const fromMonday = Array.from({ length: 7 }, (_, day) => initial.format(Date.UTC(2024, 0, 1 + day)));

function calendar({ month, today, days }) {
  const first = new Date(`${month}-01T00:00Z`);
  const length = new Date(Date.UTC(first.getUTCFullYear(), first.getUTCMonth() + 1, 0)).getUTCDate();
  const day = (n) => h(days.includes(n) ? "span.marked" : "span", { "aria-current": n === Number(today.slice(-2)) && "date" }, n);
  return h("div.calendar", { role: "img", "aria-label": say("check_in.month", { n: days.length, month: monthName.format(first) }) },
    fromMonday.map((letter) => h("small", letter)),
    Array.from({ length: (first.getUTCDay() + 6) % 7 }, () => h("i")),
    Array.from({ length }, (_, index) => day(index + 1)));
}

let shown; // this month's check-ins
let begun = 0; // of readings that overlap, the last begun wins

async function read() {
  const mine = ++begun;
  const month = await get("/v1/me/check-ins");
  if (mine === begun) shown = month;
}

async function checkIn() {
  const { status, body } = await client.request("POST", "/v1/me/check-ins", { tries: 3 });
  shown = body;
  if (status === 201) toast(say("check_in.earned", { n: body.points }));
  await shopper.refresh();
}

export function checkInCard() {
  const [streak, month, control] = [h("span"), h("div.padded"), action(say("check_in.button"), checkIn, ".small.primary")];
  shopper.readers.push(read);
  poll(2000, null, () => shown?.today < shopDay.format(client.now()) && read());
  onChange(() => {
    if (!shown) return;
    update(streak, shown.streak ? say("check_in.streak", { n: shown.streak }) : say("check_in.earn", { n: shown.points }));
    update(control, say(shown.checked_in ? "check_in.done" : "check_in.button")).ariaDisabled = shown.checked_in ? "true" : null;
    update(month, calendar(shown));
  });
  return card(say("check_in.title"), streak, month, control);
}
