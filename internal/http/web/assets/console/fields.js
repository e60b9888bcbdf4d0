// What the coupon form asks for: each field's words, and how it is read and written.

import { zone } from "../lib/format.js";
import { Refusal } from "../lib/http.js";
import { fromLocal, toLocal } from "./form.js";
import { daysPicker, durationPicker, groupPicker, timesPicker, weekdays } from "./pickers.js";

const text = { show: (value) => value ?? "", read: (input) => input.value };
const flag = { attributes: { type: "checkbox" }, show: Boolean, read: (input) => input.checked };
const moment = { attributes: { type: "datetime-local" }, show: toLocal, read: (input) => fromLocal(input.value) };
const whole = { attributes: { type: "number", min: 0 }, show: (value) => value ?? "", read: (input) => (input.value ? Number(input.value) : null) };
const listIn = (input) => input.value.split(",").filter(Boolean);
const duration = { draw: durationPicker, show: (value) => String(value || ""), read: whole.read };
const times = { draw: timesPicker, show: (value) => value?.map((time) => time.replace(/^\d:/, "0$&")).join() ?? "", read: listIn };
const days = { draw: daysPicker, show: (value) => Object.keys(weekdays).filter((day) => value?.some((name) => name.toLowerCase().startsWith(day))).join(), read: listIn };
const group = { ...text, draw: groupPicker };
const zoneName = { show: (value) => value ?? zone, read: text.read };
const json = {
  show: (value) => (value && Object.keys(value).length ? JSON.stringify(value, null, 2) : ""),
  read(input) {
    try {
      return input.value.trim() ? JSON.parse(input.value) : null;
    } catch (error) {
      throw new Refusal(422, { field: input.name, detail: `This is not valid JSON: ${error.message}` });
    }
  },
};

// parts are the inputs that together make up one of the coupon's fields, each with its name there.
export const parts = {
  rounds: { round_at: "at", round_days: "days", round_zone: "time_zone", round_units: "units", round_limit: "per_user_limit" },
};

export const audienceRules = { any_of: "In one of these audiences", all_of: "In all of these audiences", none_of: "In none of these audiences" };

export const isDrawn = ({ allocation }) => allocation === "line" || allocation === "raffle";
const isRaffle = ({ allocation }) => allocation === "raffle";
const hasEntries = ({ allocation }) => allocation !== "first_come";
export const hasRounds = ({ round_at }) => round_at.length > 0;

// A field is [name, label, type, options]. One that is "fixed" cannot change once there is stock. One with a "when" is hidden,
// and counts as empty, unless that holds for the other inputs.
export const sections = [
  ["The offer", "What shoppers see.", [
    ["name", "Name", text, { required: true, placeholder: "Spring sale: 20% off" }],
    ["id", "Id", text, { required: true, pattern: "[\\w\\-]{1,64}", hint: "Letters, digits, - and _. It is part of links, and cannot change." }],
    ["description", "Description", text, { rows: 2, wide: true }],
    ["image_url", "Picture", text, { wide: true, placeholder: "https://shop.example/spring.jpg", hint: "Shown on the card, the widget and the mail." }],
    ["use_url", "Link for “Use it now”", text, { placeholder: "https://shop.example/discount/{code}", hint: "{code} stands for the shopper's code." }],
    ["listed", "Show it in the public list", flag, { hint: "Otherwise only its link leads to it." }],
  ]],
  ["Schedule", `Times are in your zone, ${zone}.`, [
    ["starts_at", "Opens", moment, { hint: "Empty: as soon as stock is online." }],
    ["ends_at", "Ends", moment, { hint: "Empty: when it sells out." }],
    ["valid_until", "Codes work until", moment, { hint: "Empty: they never expire." }],
    ["valid_for_seconds", "Time to use a code", duration, { unit: "day", placeholder: "No limit", hint: "Counted from its claim." }],
  ]],
  ["Early access", "Open the same stock earlier for some audiences. Everybody else sees the countdown to “Opens”.", [
    ["early_starts_at", "Early access opens", moment, { hint: "Empty: no early access." }],
  ]],
  ["Rounds", "Put the stock on sale a little at a time. What a round leaves unsold stays. An edit applies from the next round.", [
    ["round_at", "Rounds open at", times, { wide: true, hint: "Empty: no rounds." }],
    ["round_days", "On these days", days, { when: hasRounds, wide: true, hint: "With none ticked, every day." }],
    ["round_zone", "Time zone of the rounds", zoneName, { when: hasRounds }],
    ["round_units", "Units in each round", whole, { when: hasRounds, min: 1 }],
    ["round_limit", "For each shopper in a round", whole, { when: hasRounds, min: 1, placeholder: "No limit", hint: "“Claims for each shopper” covers all rounds." }],
  ]],
  ["Fair drops", "With entries, being quick does not help. A line or a raffle is drawn when the sale opens.", [
    ["allocation", "Units go to", text, { hint: "Fixed once somebody has entered.", options: {
      first_come: "Whoever comes first", line: "A line, shuffled at the start", raffle: "A raffle", waitlist: "First come, then a waiting list",
    } }],
    ["entries_open_at", "Entries open", moment, { when: hasEntries, hint: "Empty: at once." }],
    ["entries_close_at", "Raffle entries close", moment, { when: isRaffle, hint: "Empty: at the draw." }],
    ["public_value_source", "Source of a raffle's public value", text, { when: isRaffle, wide: true, hint: "Such as a lottery that is drawn after the entries close. The raffle waits for its value. Fixed once somebody has entered." }],
  ]],
  ["Claiming", "What a shopper gets, and at what price.", [
    ["kind", "Each claim gets", text, { fixed: true, options: { codes: "A code of its own", shared: "One code that all share", counted: "No code, only a unit" } }],
    ["code", "The shared code", text, { when: ({ kind }) => kind === "shared", fixed: true, required: true, placeholder: "BLACKFRIDAY", hint: "What shoppers type at your checkout." }],
    ["per_user_limit", "Claims for each shopper", whole, { min: 1, max: 100, placeholder: "1" }],
    ["points_cost", "Price in points", whole, { placeholder: "0" }],
    ["hold_seconds", "Time to pay", duration, { unit: "minute", placeholder: "None", hint: "With one, a claim is an order that your shop must mark as paid." }],
    ["mail", "Tell shoppers by mail", flag, { hint: "Of a code, an order to pay, a win or a loss, if their id is an e-mail address." }],
  ]],
  ["Who may claim", "With no audience chosen, everybody may.", [
    ["guests", "Guests may claim", flag, { hint: "They prove an e-mail address, and need no account. A mailbox is cheap: an audience of subscribers is the stronger guard." }],
    ["group", "Group", group, { hint: "A shopper gets only one of the coupons with the same group." }],
    ["one_entry_per_group", "One entry in the group", flag, { when: (inputs) => hasEntries(inputs) && inputs.group, hint: "A shopper chooses one of the group's lines or raffles, such as one size. On one coupon, it holds for them all." }],
    ["per_ip_limit", "Claims from one address", whole, { min: 1, placeholder: "No limit" }],
    ["claim_via", "Claims come from", text, { options: { any: "Shoppers or backend", service: "Your backend only" } }],
  ]],
  ["Advanced", "The defaults suit most sales.", [
    ["max_rate", "Most claims a second", whole, { min: 1, placeholder: "No limit" }],
    ["shards", "Shards", whole, { min: 1, max: 64, placeholder: "1", hint: "More spread a sale over a Redis Cluster." }],
    ["low_stock", "Stock is low at", whole, { placeholder: "A tenth of the total" }],
    ["case_sensitive", "Letter case matters in codes", flag, { fixed: true }],
    ["metadata", "Metadata", json, { rows: 4, wide: true, hint: "JSON for your checkout, such as {\"percent_off\": 20}." }],
  ]],
];
