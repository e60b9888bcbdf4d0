// Numbers and times as the reader's browser writes them.

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(undefined, { notation: "compact" });
const share = new Intl.NumberFormat(undefined, { style: "percent" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

export const zone = moment.resolvedOptions().timeZone;

export const number = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const percent = (part, all) => share.format(all ? part / all : 0);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const dateTime = (time) => moment.format(new Date(time));
export const calendarDay = (date) => day.format(new Date(date));

// words turns a name from the API, such as sold_out, into "Sold out".
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll(/[_.]/g, " ");

// slug makes an id of a name. It is empty for a name without Latin letters or digits.
export const slug = (name) => name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z0-9]+/g)?.join("-").slice(0, 64) ?? "";
