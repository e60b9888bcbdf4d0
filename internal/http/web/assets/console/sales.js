// The kinds of sale that a new coupon can start from: what each sets, and which fields it asks for first.

import { isDrawn } from "./fields.js";

function tenOClockIn(days) {
  const time = new Date();
  time.setDate(time.getDate() + days);
  time.setHours(10, 0, 0, 0);
  return time.toISOString();
}

const dates = ["starts_at", "ends_at"];

// A sale's preset is a function, because some have a date. "fits" tells the kind of a coupon that exists.
export const sales = {
  codes: {
    title: "Codes", symbol: "ticket", about: "Each shopper gets a discount code of their own, while they last.",
    preset: () => ({}), fields: [...dates, "valid_until", "per_user_limit", "use_url"],
    next: "Now add its codes.",
  },
  cards: {
    title: "Gift cards", symbol: "bag", about: "Cards from a partner's file, each with its PIN and its last day.",
    preset: () => ({}), fields: [...dates, "per_user_limit", "points_cost", "case_sensitive"],
    next: "Now drop the file of cards, and check that the report shows each PIN and last day.",
  },
  shared: {
    title: "A shared code", symbol: "copy", about: "One code for everybody, which works a limited number of times.",
    preset: () => ({ kind: "shared" }), fields: ["code", "per_user_limit", ...dates], fits: ({ kind }) => kind === "shared",
    next: "Now say how often the code can be used.",
  },
  rounds: {
    title: "Daily rounds", symbol: "clock", about: "A little stock at set times, on every day or on some.",
    preset: () => ({ per_user_limit: 7, rounds: { at: ["10:00"], units: 100, per_user_limit: 1 } }), fits: ({ rounds }) => rounds,
    fields: ["round_at", "round_days", "round_zone", "round_units", "round_limit", "per_user_limit", ...dates],
    next: "Now add the codes for all its rounds.",
  },
  tickets: {
    title: "Tickets", symbol: "check", about: "Shoppers take several at once and must pay in time. Unpaid ones go back on sale.",
    preset: () => ({ kind: "counted", per_user_limit: 4, hold_seconds: 600 }), fields: [...dates, "per_user_limit", "hold_seconds"], fits: ({ hold_seconds }) => hold_seconds > 0,
    next: "Now say how many tickets there are.",
  },
  line: {
    title: "A line", symbol: "people", about: "Those who come early are shuffled. Latecomers join at the back.",
    preset: () => ({ allocation: "line", starts_at: tenOClockIn(1) }), fields: [...dates, "entries_open_at", "hold_seconds", "group", "one_entry_per_group"],
    next: "Now add its stock.",
  },
  raffle: {
    title: "A raffle", symbol: "heart", about: "Shoppers enter for a while, and a draw that anybody can check picks the winners.",
    preset: () => ({ allocation: "raffle", starts_at: tenOClockIn(7) }), fields: ["entries_open_at", "entries_close_at", ...dates, "group", "one_entry_per_group"],
    next: "Now add its prizes.",
  },
  guests: {
    title: "A drop for guests", symbol: "send", about: "Shoppers need only an e-mail address, and get their code by mail.",
    preset: () => ({ guests: true, mail: true }), fields: [...dates, "use_url", "allocation", "guests", "mail"], fits: ({ guests }) => guests,
    next: "Now add its codes.",
  },
};

export const saleOf = (coupon) => (isDrawn(coupon) ? sales[coupon.allocation] : Object.values(sales).find(({ fits }) => fits?.(coupon)) ?? sales.codes);
