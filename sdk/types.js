// The shapes of what the API answers, and of what the client takes.

/**
 * @typedef {object} Status
 * @property {string} id
 * @property {string} name
 * @property {string} description
 * @property {"upcoming" | "open" | "paused" | "sold_out" | "ended"} state
 * @property {boolean} [paused]
 * @property {number} remaining
 * @property {number} held
 * @property {number} [hold_seconds]
 * @property {number} points_cost
 * @property {number} per_user_limit
 * @property {number} [max_quantity]
 * @property {string | null} starts_at
 * @property {string} [early_access_at]
 * @property {string | null} ends_at
 * @property {string | null} valid_until
 * @property {string} [next_round_at]
 * @property {{ kind: "entries_open" | "early_access" | "entries_close" | "opens" | "draw" | "round" | "ends" | "codes_expire", at: string }} [next_event]
 * @property {string} [round_started_at]
 * @property {number} [round_limit]
 * @property {"first_come" | "line" | "raffle" | "waitlist"} allocation
 * @property {number} entrants
 * @property {number} serving
 * @property {number} [passed]
 * @property {string} [entries_open_at]
 * @property {string} [entries_close_at]
 * @property {string} [choice_of] Its group, if only one of the group's coupons may be entered.
 * @property {boolean} [guests]
 * @property {string} [image_url]
 * @property {string} [use_url]
 * @property {string} now
 * @property {boolean} [inferred] A Shopper sets this where it has taken the state or the price from a refusal.
 *
 * @typedef {object} Claim
 * @property {string} id Also the order number, unless it has an order_id.
 * @property {string} coupon_id
 * @property {"pending" | "held" | "confirmed" | "redeemed" | "rejected" | "expired" | "cancelled"} status
 * @property {string} claimed_at
 * @property {string} [code]
 * @property {Record<string, string>} [details]
 * @property {string} [reason]
 * @property {string} [expires_at]
 * @property {string} [valid_until]
 * @property {number} [points]
 * @property {string} [order_id] In an order of several units, the id of its first claim.
 * @property {number} [quantity]
 * @property {Claim[]} [others] The rest of that order, in the answer to a claim.
 *
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} coupon_id
 * @property {"entered" | "waiting" | "won" | "lost" | "skipped" | "withdrawn"} status
 * @property {number | null} [position]
 * @property {string | null} [reason]
 * @property {number} [points_cost] The price that the user has agreed to.
 * @property {Claim} [claim]
 *
 * @typedef {Entry & {claim_id?: string}} EntryEvent
 *
 * @typedef {object} Notice
 * @property {string} id
 * @property {string} kind
 * @property {string} coupon_id
 * @property {string} [claim_id]
 * @property {string} text
 * @property {string} created_at
 * @property {boolean} read
 *
 * @typedef {"points" | "wishes" | "inbox"} Extra
 *
 * @typedef {object} Me All that a page shows of one user.
 * @property {Claim[]} claims
 * @property {Entry[]} entries
 * @property {{coupon_id: string, starts_at: string}[] | null} early_access
 * @property {{balance: number, used: boolean}} [points]
 * @property {string[]} [wishes]
 * @property {{items: Notice[], unread: number}} [inbox]
 * @property {string} last_event_id
 *
 * @typedef {object} Shop What the shop has set, and the words of one language.
 * @property {string} lang
 * @property {Record<string, string | Record<string, string>>} words
 * @property {string} name
 * @property {string} color
 * @property {string} pay_url
 * @property {string} sign_in_url
 * @property {string} time_zone
 * @property {boolean} check_in
 * @property {boolean} nearby
 *
 * @typedef {object} SignIn What a guest's sign-in form is for.
 * @property {string} coupon A coupon that admits guests.
 * @property {{email: string, pin: string}} [link] What the link in the guest's mail has brought.
 * @property {() => void} closed Is called when the guest has signed in, or has given up.
 *
 * @typedef {string | ((renew: boolean) => string | Promise<string>)} Token A function is asked again before its token expires, and when it is refused.
 * @typedef {"claim" | "entry" | "notice" | "points" | "reset"} EventName
 * @typedef {"busy" | "offline" | "confirming"} Delay
 * @typedef {{tone: "good" | "info" | "warn" | "bad" | "plain", text: string, lead?: string}} Message
 * @typedef {{body?: object, headers?: Record<string, string>, anonymous?: boolean, cache?: RequestCache, tries?: number, offlineFor?: number, onDelay?: (why: Delay) => void}} Options
 */

export {};
