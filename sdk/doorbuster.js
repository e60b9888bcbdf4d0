// Doorbuster's client for browsers. Doorbuster makes the requests, with their deadlines and
// retries. Shopper keeps what one person sees up to date, and puts it into words.
// The API serves this module and all that it imports as one file.

export { Doorbuster } from "./client.js";
export { inkOn, lastDay } from "./format.js";
export { Guest } from "./guest.js";
export { Refusal, send, unlessRefused } from "./http.js";
export { payloadOf, tokenAt } from "./login.js";
export { Lookout } from "./lookout.js";
export { qrOn } from "./qr.js";
export { keepRoom } from "./room.js";
export { Shopper } from "./shopper.js";
export { jitter, poll, sleep } from "./timers.js";

/**
 * @typedef {import("./types.js").Claim} Claim
 * @typedef {import("./types.js").Delay} Delay
 * @typedef {import("./types.js").Entry} Entry
 * @typedef {import("./types.js").EventName} EventName
 * @typedef {import("./types.js").Extra} Extra
 * @typedef {import("./types.js").Me} Me
 * @typedef {import("./types.js").Message} Message
 * @typedef {import("./types.js").Notice} Notice
 * @typedef {import("./types.js").Options} Options
 * @typedef {import("./types.js").Shop} Shop
 * @typedef {import("./types.js").SignIn} SignIn
 * @typedef {import("./types.js").Status} Status
 * @typedef {import("./types.js").Token} Token
 */
