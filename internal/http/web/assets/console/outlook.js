// Puts into words what the server has worked out about a coupon: its next events, and whether it is ready.

import { h } from "../lib/dom.js";
import { count, dateTime, lastDay, number } from "../lib/format.js";
import { isDrawn } from "./fields.js";
import { largestUnit, timeUnits, weekdays } from "./pickers.js";

const and = new Intl.ListFormat("en");
const or = new Intl.ListFormat("en", { type: "disjunction" });

const events = {
  entries_open: "Entries open", early_access: "Early access opens", entries_close: "Entries close", opens: "Opens", draw: "The draw is",
  round: "Next round", ends: "Ends", codes_expire: "Codes work until",
};

export const allocations = { line: "A line", raffle: "A raffle", waitlist: "First come, then a waiting list" };

export const duration = (seconds) => count(seconds / timeUnits[largestUnit(seconds)], largestUnit(seconds));

export const failedChecks = ({ checks }) => checks.filter(({ passed }) => !passed);

const neverOpens = (coupon) => failedChecks(coupon).some(({ code }) => code === "rounds");

// A sale that ends with its codes is said to end on their last day.
const when = ({ valid_until }, at) => (Date.parse(at) === Date.parse(valid_until) ? lastDay(at) : dateTime(at));

const eventWords = (coupon, { kind, at }) => `${events[kind]} ${when(coupon, at)}`;

// nextUp says in a few words what happens next.
export function nextUp(coupon) {
  const { state, paused, archived_at, ends_at, valid_until, next_events: [next] } = coupon;
  if (archived_at) return `Archived ${dateTime(archived_at)}`;
  if (state === "ended") return `Ended ${when(coupon, [ends_at, valid_until].filter(Boolean).sort((a, b) => new Date(a) - new Date(b))[0])}`;
  if (neverOpens(coupon)) return "No round falls before the end";
  if (!next) return "No end date";
  if (paused && ["opens", "round", "early_access"].includes(next.kind)) return `Will not open ${dateTime(next.at)} unless it is resumed`;
  return eventWords(coupon, next);
}

export function roundsInWords({ units, at, days = [], time_zone }) {
  const names = days.map((day) => weekdays[day.slice(0, 3).toLowerCase()]);
  return `${number(units)} at ${and.format(at)} ${names.length ? `on ${and.format(names)}` : "every day"} (${time_zone})`;
}

function who({ guests, claim_via, audience }) {
  if (claim_via === "service") return "Only your backend can claim it.";
  const limits = [
    audience?.any_of?.length && `in ${or.format(audience.any_of)}`, audience?.all_of?.length && `in ${and.format(audience.all_of)}`,
    audience?.none_of?.length && `not in ${or.format(audience.none_of)}`,
  ].filter(Boolean);
  return `It is for ${guests ? "anybody who proves an e-mail address" : "shoppers who sign in at your shop"}${limits.length ? `, if they are ${limits.join(" and ")}` : ""}.`;
}

const ways = {
  line: "It is a line: those who enter before the draw are shuffled, and later ones join at the back.",
  raffle: "It is a raffle: a draw picks the winners among those who have entered.",
  waitlist: "Once it is sold out, shoppers can join a waiting list.",
};

function share(c) {
  const most = isDrawn(c) ? 1 : c.per_user_limit;
  const what = { codes: count(most, "code"), counted: count(most, "unit"), shared: `${count(most, "use")} of the code` }[c.kind];
  const inRound = c.rounds?.per_user_limit ? `, and ${number(c.rounds.per_user_limit)} in a round` : "";
  return `A shopper can get ${most > 1 ? "up to " : ""}${what}${inRound}${c.points_cost ? `, for ${count(c.points_cost, "point")} each` : ""}.`;
}

// inSentences says how a sale works.
export function inSentences(c) {
  return [
    ways[c.allocation], who(c), share(c),
    c.rounds && `Rounds release ${roundsInWords(c.rounds)}.`,
    c.hold_seconds > 0 && `What is not paid within ${duration(c.hold_seconds)} goes back on sale.`,
    c.valid_for_seconds > 0 && `A code works for ${duration(c.valid_for_seconds)} after its claim.`,
    c.group && `A shopper can ${c.one_entry_per_group ? "enter for" : "hold"} only one coupon of the group “${c.group}”.`,
    c.mail && "Shoppers are told by mail.",
  ].filter(Boolean).join(" ");
}

// agenda lists what is still to come. A draft has no revision, and its stock is only an example.
export function agenda(coupon) {
  const { state, paused, next_events } = coupon;
  const lines = [
    paused && state !== "ended" && "Nobody can claim until it is resumed",
    state === "open" && (isDrawn(coupon) ? "Entrants are served" : "On sale") + (coupon.revision ? " now" : " as soon as stock is online"),
    ...next_events.map((event) => eventWords(coupon, event)),
    state !== "ended" && !next_events.some(({ kind }) => kind === "ends") && "No end date: it goes on while there is stock",
  ];
  return h("ol.agenda", lines.filter(Boolean).map((line) => h("li", line)));
}
