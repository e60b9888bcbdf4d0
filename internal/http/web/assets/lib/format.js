// Numbers and times as the reader's browser writes them.

export { lastDay } from "../../../sdk/doorbuster.js";

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(undefined, { notation: "compact" });
const share = new Intl.NumberFormat(undefined, { style: "percent" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

export const zone = moment.resolvedOptions().timeZone;

export const number = (n) => whole.format(n);
export const compact = (n) => short.format(n);
// Only none is 0%, and only all is 100%.
export const percent = (part, all) => share.format(part > 0 && part < all ? Math.min(0.99, Math.max(0.01, part / all)) : part / (all || Infinity));
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const dateTime = (time) => moment.format(new Date(time));
export const calendarDay = (date) => day.format(new Date(date));

// words turns a name from the API, such as sold_out, into "Sold out".
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll(/[_.]/g, " ");

// slug makes an id of a name. Letters that an id cannot hold go into a short hash, so that such names stay apart.
export function slug(name) {
  const plain = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ß", "ss");
  const latin = plain.match(/[a-z0-9]+/g)?.join("-") ?? "";
  if (latin && !/(?![a-z0-9])[\p{L}\p{N}]/u.test(plain)) return latin.slice(0, 64);
  const hash = [...name].reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619), 2166136261) >>> 0;
  return name.trim() && [latin.slice(0, 56), hash.toString(36)].filter(Boolean).join("-");
}
