/**
 * Words a valid_until as the day that it ends, with a time only where it falls within the reader's day.
 * A day that ends at midnight UTC keeps its date where that is the next morning.
 * @param {string} until @param {string} [language]
 */
export function lastDay(until: string, language?: string): string;
/** Lets a bug through, and swallows a refusal. @param {unknown} error */
export function unlessRefused(error: unknown): void;
/**
 * Sends one request, within a deadline.
 * @template T
 * @param {string} method @param {string | URL} url @param {{body?: object, headers?: Record<string, string>, timeout?: number}} [options]
 * @returns {Promise<{status: number, headers: Headers, body: T}>}
 */
export function send<T>(method: string, url: string | URL, { body, headers, timeout }?: {
    body?: object;
    headers?: Record<string, string>;
    timeout?: number;
}): Promise<{
    status: number;
    headers: Headers;
    body: T;
}>;
/**
 * Runs step again and again while the page is visible, until signal aborts. A refusal only delays it.
 * @param {number} every @param {AbortSignal | null | undefined} signal @param {() => unknown} step @param {(refusal: Refusal) => void} [failed]
 */
export function poll(every: number, signal: AbortSignal | null | undefined, step: () => unknown, failed?: (refusal: Refusal) => void): Promise<void>;
/** Black or white, whichever can be read on a colour like #1a7f64. @param {string} color */
export function inkOn(color: string): "#000" | "#fff";
export function sleep(ms: number): Promise<any>;
export function jitter(ms: number): number;
/** A problem that the API answered with. Status 0 means that no answer of the API's came. */
export class Refusal extends Error {
    /** @param {number} status @param {{reason?: string, detail?: string, code?: string, field?: string} | null} [problem] @param {string | null} [retryAfter] */
    constructor(status: number, problem?: {
        reason?: string;
        detail?: string;
        code?: string;
        field?: string;
    } | null, retryAfter?: string | null);
    status: number;
    reason: string;
    problem: {
        reason?: string;
        detail?: string;
        code?: string;
        field?: string;
    } | null | undefined;
    retryAfter: number;
    /** Whether to send the same request again. Its outcome may be unknown. */
    get passing(): boolean;
}
export class Doorbuster {
    /** @param {{url?: string, token?: Token | null, timeout?: number}} [options] url is by default where this script came from. */
    constructor({ url, token, timeout }?: {
        url?: string;
        token?: Token | null;
        timeout?: number;
    });
    url: string;
    timeout: number;
    /** Whether there is a token that has not been refused for good. */
    signedIn: boolean;
    /** The server's clock, in milliseconds. The device's own is used only until the first answer. */
    now(): number;
    /**
     * Calls any route. It sends the request again for as long as that may help, and rejects with a Refusal.
     * @template T
     * @param {string} method @param {string} path @param {Options} [options]
     * @returns {Promise<{status: number, headers: Headers, body: T}>}
     */
    request<T>(method: string, path: string, { body, headers, anonymous, tries, onDelay }?: Options): Promise<{
        status: number;
        headers: Headers;
        body: T;
    }>;
    /** @template T @param {string} path @param {Options} [options] @returns {Promise<T>} */
    get<T>(path: string, options?: Options): Promise<T>;
    /** Sets the clock by statuses, and returns them. @template {Status} S @param {S[]} statuses */
    learn<S extends Status>(statuses: S[]): S[];
    /** Reads how a sale stands. That needs no token, and counts as no view. @param {string} coupon @param {Options} [options] @returns {Promise<Status>} */
    status(coupon: string, options?: Options): Promise<Status>;
    /** Counts a view for the shop's funnel. @param {string} coupon */
    view(coupon: string): Promise<void>;
    /**
     * Claims one unit. After a passing Refusal, calling it again repeats the same claim.
     * @param {string} coupon @param {Options} [options] @returns {Promise<Claim>}
     */
    claim(coupon: string, options?: Options): Promise<Claim>;
    /** Enters a line, a raffle or a waiting list. @param {string} coupon @param {Options} [options] @returns {Promise<Entry>} */
    enter(coupon: string, options?: Options): Promise<Entry>;
    /** @param {string} coupon @param {Options} [options] @returns {Promise<Entry>} */
    withdraw(coupon: string, options?: Options): Promise<Entry>;
    /** All the user's claims, newest first. @param {Options} [options] @returns {Promise<Claim[]>} */
    wallet(options?: Options): Promise<Claim[]>;
    /** @param {Options} [options] @returns {Promise<Entry[]>} */
    entries(options?: Options): Promise<Entry[]>;
    /** Reads the shop's settings and words. @param {readonly string[]} [languages] @returns {Promise<Shop>} */
    shop(languages?: readonly string[]): Promise<Shop>;
    /**
     * Follows the user's events until signal aborts. "reset" says to read everything afresh: it
     * comes with each new connection, and in place of events for as long as none is to be had.
     * @param {(name: "claim" | "entry" | "notice" | "points" | "reset", data: unknown) => void} hear @param {AbortSignal} [signal]
     */
    follow(hear: (name: "claim" | "entry" | "notice" | "points" | "reset", data: unknown) => void, signal?: AbortSignal): Promise<void>;
    #private;
}
/**
 * One person's view of a shop. It fires "change" whenever it has learnt something. What it says of a
 * deal or a claim is worked out from the present state each time, so nothing stays on show that has stopped being true.
 */
export class Shopper extends EventTarget {
    /** @param {Doorbuster} client @param {Shop} shop */
    constructor(client: Doorbuster, shop: Shop);
    /** @type {Map<string, Status>} */
    coupons: Map<string, Status>;
    /** @type {Map<string, Claim>} */
    claims: Map<string, Claim>;
    /** By coupon. @type {Map<string, Entry>} */
    entries: Map<string, Entry>;
    /** @type {"loading" | "loaded" | "failed"} */
    wallet: "loading" | "loaded" | "failed";
    /** What to read again when the user's things may have changed, beside claims and entries. @type {(() => Promise<unknown>)[]} */
    readers: (() => Promise<unknown>)[];
    client: Doorbuster;
    shop: Shop;
    changed(): void;
    /** Keeps the user's things up to date until signal aborts. Each event of the stream is fired too. @param {AbortSignal} [signal] */
    follow(signal?: AbortSignal): Promise<void>;
    /** Reads the user's things. */
    refresh(): Promise<void>;
    /** Keeps statuses, and returns them. @template {Status} S @param {S[]} statuses */
    learn<S extends Status>(statuses: S[]): S[];
    /** Reads one coupon's status. @param {string} id */
    look(id: string): Promise<Status>;
    /**
     * Does what a deal's button offers. It resolves to the outcome, or to nothing for a tap that does not count.
     * @param {string} id @param {"claim" | "enter" | "withdraw"} action
     * @returns {Promise<{claim?: Claim, entry?: Entry, refusal?: Refusal}>}
     */
    tap(id: string, action: "claim" | "enter" | "withdraw"): Promise<{
        claim?: Claim;
        entry?: Entry;
        refusal?: Refusal;
    }>;
    /** The user's points, if a reader keeps them here. @type {number | undefined} */
    balance: number | undefined;
    /** The words for a key. n picks the plural. @param {string} key @param {Record<string, string | number>} [values] */
    say(key: string, values?: Record<string, string | number>): string;
    /** A time as the reader writes it. @param {string} time */
    date(time: string): string;
    /**
     * What to show of a claim.
     * @param {Claim} claim
     * @returns {Message & {label: string, code?: string, details: string[][], notes: string[], payURL?: string}}
     */
    describeClaim(claim: Claim): Message & {
        label: string;
        code?: string;
        details: string[][];
        notes: string[];
        payURL?: string;
    };
    /** What to show of a deal whose status has been read. @param {Status} coupon */
    describeDeal(coupon: Status): {
        state: string;
        badge: string;
        price: string;
        supply: string;
        timer: string;
        button: string;
        action: "claim" | "enter" | undefined;
        mayWithdraw: boolean;
        resting: boolean;
        message: Message | undefined;
        claim: (Message & {
            label: string;
            code?: string;
            details: string[][];
            notes: string[];
            payURL?: string;
        }) | undefined;
    };
    #private;
}
export type Status = {
    id: string;
    name: string;
    description: string;
    state: "upcoming" | "open" | "paused" | "sold_out" | "ended";
    paused?: boolean | undefined;
    remaining: number;
    held: number;
    points_cost: number;
    per_user_limit: number;
    starts_at: string | null;
    ends_at: string | null;
    valid_until: string | null;
    next_round_at?: string | undefined;
    round_started_at?: string | undefined;
    round_limit?: number | undefined;
    allocation: "first_come" | "line" | "raffle" | "waitlist";
    entrants: number;
    serving: number;
    entries_open_at?: string | undefined;
    entries_close_at?: string | undefined;
    now: string;
};
export type Claim = {
    /**
     * Also the order number.
     */
    id: string;
    coupon_id: string;
    status: "pending" | "held" | "confirmed" | "redeemed" | "rejected" | "expired" | "cancelled";
    claimed_at: string;
    code?: string | undefined;
    details?: Record<string, string> | undefined;
    reason?: string | undefined;
    expires_at?: string | undefined;
    valid_until?: string | undefined;
};
export type Entry = {
    id: string;
    coupon_id: string;
    status: "entered" | "waiting" | "won" | "lost" | "skipped" | "withdrawn";
    position?: number | null | undefined;
    reason?: string | null | undefined;
};
/**
 * What the shop has set, and the words of one language.
 */
export type Shop = {
    lang: string;
    words: Record<string, string | Record<string, string>>;
    name: string;
    color: string;
    pay_url: string;
    sign_in_url: string;
    time_zone: string;
    check_in: boolean;
    nearby: boolean;
};
/**
 * A function is asked again before its token expires, and when it is refused.
 */
export type Token = string | ((renew: boolean) => string | Promise<string>);
export type Delay = "busy" | "offline" | "confirming";
export type Message = {
    tone: "good" | "info" | "warn" | "bad" | "plain";
    text: string;
};
export type Options = {
    body?: object;
    headers?: Record<string, string>;
    anonymous?: boolean;
    tries?: number;
    onDelay?: (why: Delay) => void;
};
