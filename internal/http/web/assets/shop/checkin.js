// The daily check-in, with its month.

import { h, update } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button, card, toast } from "../lib/widgets.js";
import { call } from "./api.js";
import { changed, loadPoints, onChange, state } from "./state.js";

const monthName = new Intl.DateTimeFormat(undefined, { month: "long", timeZone: "UTC" });

function calendar({ month, today, days }) {
  const first = new Date(`${month}-01T00:00Z`);
  const length = new Date(Date.UTC(first.getUTCFullYear(), first.getUTCMonth() + 1, 0)).getUTCDate();
  const day = (n) => h(days.includes(n) ? "span.marked" : "span", { "aria-current": n === Number(today.slice(-2)) && "date" }, n);
  return h("div.calendar", { role: "img", "aria-label": `${count(days.length, "check-in")} in ${monthName.format(first)}` },
    [..."MTWTFSS"].map((initial) => h("small", initial)),
    Array.from({ length: (first.getUTCDay() + 6) % 7 }, () => h("i")),
    Array.from({ length }, (_, index) => day(index + 1)));
}

async function checkIn() {
  const { status, body } = await call("POST", "/v1/me/check-ins");
  state.checkIns = body;
  changed();
  toast(status === 201 && body.points ? `You have earned ${count(body.points, "point")}.` : "You are checked in for today.");
  await loadPoints();
}

export function checkInCard() {
  const [streak, month, action] = [h("span"), h("div.padded"), button("Check in", checkIn, ".small.primary")];
  onChange(() => {
    const card = state.checkIns;
    if (!card) return;
    update(streak, card.streak ? `${count(card.streak, "day")} in a row` : card.points ? `Earn ${count(card.points, "point")} a day` : "Start a streak today");
    update(action, card.checked_in ? "Checked in" : "Check in").ariaDisabled = card.checked_in ? "true" : null;
    update(month, calendar(card));
  });
  return card("Daily check-in", streak, month, action);
}
