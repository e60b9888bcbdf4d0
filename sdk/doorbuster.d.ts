// Made by: go run ./tools/js -write
declare function waits(entry?: Entry): boolean;
declare class Belongings {
    /** @param {Doorbuster} client @param {Extra[]} extras */
    constructor(client: Doorbuster, extras: Extra[]);
    /** @type {Map<string, Claim>} */
    claims: Map<string, Claim>;
    /** By coupon. @type {Map<string, Entry>} */
    entries: Map<string, Entry>;
    /** @type {Me["points"]} */
    points: Me["points"];
    /** @type {Set<string>} */
    wishes: Set<string>;
    /** @type {NonNullable<Me["inbox"]>} */
    inbox: NonNullable<Me["inbox"]>;
    /** The coupons to which the user has early access. @type {Set<string>} */
    early: Set<string>;
    /** Whether the last reading could not tell that. */
    earlyUnknown: boolean;
    /** The coupons that the last reading has named. @type {string[]} */
    asked: string[];
    /** @type {"loading" | "loaded" | "failed"} */
    state: "loading" | "loaded" | "failed";
    /** Whether any reading has succeeded. */
    known: boolean;
    /** Where a stream must go on so that it misses nothing. */
    place: {
        id: string;
    };
    pace: Pace;
    get reading(): boolean;
    /** Reads everything afresh. Of readings that overlap, the last begun wins. @param {string[]} [coupons] Those on show that may be unlisted. */
    read(coupons?: string[]): Promise<void>;
    /** Keeps a request's answer. An event may have come before it, and is then the later word. @param {{claim?: Claim, entry?: Entry}} answer */
    keep({ entry, claim }: {
        claim?: Claim;
        entry?: Entry;
    }): void;
    /** @param {string} coupon @param {boolean} wished */
    keepWish(coupon: string, wished: boolean): void;
    /** Applies a claim's event, and returns whether that has told all. @param {Claim} claim */
    hearClaim(claim: Claim): boolean;
    /** Applies an entry's event, and returns whether that has told all. Entering and withdrawing have no events. @param {EntryEvent} event */
    hearEntry({ claim_id, ...entry }: EntryEvent): boolean;
    /** Applies a notice's event, and returns whether the notice is new. @param {Notice} notice */
    hearNotice(notice: Notice): boolean;
    #private;
}
declare class Doorbuster {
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
    /** Renews the token if it will soon expire. Each request does this too. */
    keepSignedIn(): void;
    /**
     * Calls any route. It sends the request again for as long as that may help, and rejects with a Refusal.
     * @template T
     * @param {string} method @param {string} path @param {Options} [options]
     * @returns {Promise<{status: number, headers: Headers, body: T}>}
     */
    request<T>(method: string, path: string, { body, headers, cache, ...options }?: Options): Promise<{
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
    /**
     * Counts a view for the shop's funnel. A user's view has the URL and the headers of their claim,
     * so the browser sends that claim's preflight now, and not in the second in which the sale opens.
     * @param {string} coupon @param {{anonymous?: boolean}} [options]
     */
    view(coupon: string, { anonymous }?: {
        anonymous?: boolean;
    }): Promise<void>;
    /**
     * Claims one unit, or all of a quantity. After a passing Refusal, calling it again repeats the same claim.
     * pointsCost is the price of a unit that the user was shown. If the coupon has another by now, the refusal is price_changed.
     * @param {string} coupon @param {Options & {quantity?: number, pointsCost?: number}} [options] @returns {Promise<Claim>}
     */
    claim(coupon: string, { quantity, pointsCost, ...options }?: Options & {
        quantity?: number;
        pointsCost?: number;
    }): Promise<Claim>;
    /** Makes the next claim of a coupon a new one. Call it when the wallet shows that a claim went through whose answer was lost. @param {string} coupon */
    settle(coupon: string): void;
    /** Enters a line, a raffle or a waiting list. The entry will cost pointsCost at most. @param {string} coupon @param {Options & {pointsCost?: number}} [options] @returns {Promise<Entry>} */
    enter(coupon: string, { pointsCost, ...options }?: Options & {
        pointsCost?: number;
    }): Promise<Entry>;
    /** @param {string} coupon @param {Options} [options] @returns {Promise<Entry>} */
    withdraw(coupon: string, options?: Options): Promise<Entry>;
    /** All the user's claims, newest first. @param {Options} [options] @returns {Promise<Claim[]>} */
    wallet(options?: Options): Promise<Claim[]>;
    /** @param {Options} [options] @returns {Promise<Entry[]>} */
    entries(options?: Options): Promise<Entry[]>;
    /** Reads all of the user's claims and entries, with the extras. For most users that takes one request. @param {Extra[]} [extras] @param {Options & {coupons?: string[]}} [options] coupons names unlisted ones for early_access. @returns {Promise<Me>} */
    me(extras?: Extra[], { coupons, ...options }?: Options & {
        coupons?: string[];
    }): Promise<Me>;
    /** Reads the shop's settings and words. @param {readonly string[]} [languages] @returns {Promise<Shop>} */
    shop(languages?: readonly string[]): Promise<Shop>;
    /**
     * Follows the user's events until signal aborts. A new connection goes on where the last one ended. "reset" says to read
     * everything afresh: it comes when there is no place to go on from, and now and then for as long as no stream is to be had.
     * @param {(name: EventName, data: unknown) => void} hear @param {AbortSignal} [signal]
     * @param {{id: string}} [place] The id to go on from, such as the last_event_id of me(). Each event moves it on.
     */
    follow(hear: (name: EventName, data: unknown) => void, signal?: AbortSignal, place?: {
        id: string;
    }): Promise<void>;
    #private;
}
declare class Clock {
    /** The time in milliseconds. The device's own clock is used only until the first answer. */
    now(): number;
    /** A reading can only be late, by the network or a cache, so the furthest ahead is the best. @param {string | null} time */
    set(time: string | null): void;
    #private;
}
export { Doorbuster };
export { Guest };
export { Lookout };
export { qrOn };
export { keepRoom };
export { Shopper };
export { inkOn, lastDay };
export { Refusal, send, unlessRefused };
export { payloadOf, tokenAt };
export { jitter, poll, sleep };
declare class Follower {
    /** @param {Shopper} shopper @param {AbortSignal} [signal] */
    constructor(shopper: Shopper, signal?: AbortSignal);
    /** Has everything read again, as soon as that is in nobody's way. */
    fellBehind(): void;
    /** Starts a reading, if one is due. */
    keepReading(): void;
    /** Opens the stream or closes it, if that is due. */
    keepStream(): void;
    #private;
}
/**
 * Words a valid_until as the day that it ends, with a time only where it falls within the reader's day.
 * A day that ends at midnight UTC keeps its date where that is the next morning.
 * @param {string} until @param {string} [language]
 */
declare function lastDay(until: string, language?: string): string;
/** The link at which a code is used, or nothing if it needs a code and there is none. @param {string} [useURL] @param {string} [code] */
declare function useLink(useURL?: string, code?: string): string | undefined;
/** Black or white, whichever can be read on a colour like #1a7f64. @param {string} color */
declare function inkOn(color: string): "#000" | "#fff";
/** @import { Shopper } */
/** @import { SignIn } */
declare class Guest {
    /** @param {string} url The API's address. */
    constructor(url: string);
    /** Whether the API has refused the last token. */
    ended: boolean;
    /** Setting "" signs the guest out. */
    set token(token: string);
    /** The token, or "". Another tab may change it at any time. The API alone says whether it has expired. */
    get token(): string;
    /** The guest's e-mail address, or "". */
    get address(): string;
    /** Forgets a token that the API has refused, unless another tab has replaced it. @param {string} token */
    refused(token: string): void;
    /**
     * Makes the form that signs a guest in. Its script is loaded only now, so that other visits do not pay for it.
     * It resolves to nothing if the script cannot be loaded.
     * @param {Shopper} shopper @param {SignIn} signIn @returns {Promise<HTMLFormElement | undefined>}
     */
    form(shopper: Shopper, signIn: SignIn): Promise<HTMLFormElement | undefined>;
    #private;
}
/** Lets a bug through, and swallows a refusal. @param {unknown} error */
declare function unlessRefused(error: unknown): void;
/**
 * Sends one request, within a deadline.
 * @template T
 * @param {string} method @param {string | URL} url @param {{body?: object, headers?: Record<string, string>, timeout?: number, cache?: RequestCache}} [options]
 * @returns {Promise<{status: number, headers: Headers, body: T}>}
 */
declare function send<T>(method: string, url: string | URL, { body, headers, timeout, cache }?: {
    body?: object;
    headers?: Record<string, string>;
    timeout?: number;
    cache?: RequestCache;
}): Promise<{
    status: number;
    headers: Headers;
    body: T;
}>;
declare const deadline: 6000;
/** A problem that the API answered with. Status 0 means that no answer of the API's came. */
declare class Refusal extends Error {
    /** @param {number} status @param {{reason?: string, detail?: string, code?: string, field?: string, remaining?: number, points_cost?: number} | null} [problem] @param {string | null} [retryAfter] */
    constructor(status: number, problem?: {
        reason?: string;
        detail?: string;
        code?: string;
        field?: string;
        remaining?: number;
        points_cost?: number;
    } | null, retryAfter?: string | null);
    status: number;
    reason: string;
    problem: {
        reason?: string;
        detail?: string;
        code?: string;
        field?: string;
        remaining?: number;
        points_cost?: number;
    } | null | undefined;
    retryAfter: number;
    /** Whether to send the same request again. Its outcome may be unknown. */
    get passing(): boolean;
}
/** What a JWT says, unchecked. @param {string} token @returns {{sub?: string, name?: string, exp?: number}} */
declare function payloadOf(token: string): {
    sub?: string;
    name?: string;
    exp?: number;
};
declare class Login {
    /** @param {Token} token @param {Clock} clock @param {number} timeout */
    constructor(token: Token, clock: Clock, timeout: number);
    given: boolean;
    renewable: boolean;
    /** The header for a request. @param {boolean} renew */
    authorization(renew: boolean): Promise<{
        Authorization: string;
    }>;
    /** Replaces a token that will soon expire, so that no tap waits for that. If this fails, the old token serves until it is refused. */
    renewAhead(): Promise<void>;
    #private;
}
declare function tokenAt(url: string): () => Promise<string>;
/** It asks the shop only when the visitor has done something, so a page that is left alone costs the shop nothing. */
declare class Lookout {
    /** @param {string} url The API's address. @param {(renew: boolean) => string | Promise<string>} source @param {() => boolean} wanted Whether the visitor is signed out. @param {AbortSignal} signal */
    constructor(url: string, source: (renew: boolean) => string | Promise<string>, wanted: () => boolean, signal: AbortSignal);
    /** Whether the shop has given a token that the API accepts. */
    found: boolean;
    /** Says that the shop has been told to sign the visitor in. */
    expect(): void;
    /** Asks the shop now, and resolves to whether the visitor has signed in. */
    ask(): Promise<boolean>;
    #private;
}
/** When to read a coupon's status again. @param {Pace} pace @param {Status} coupon @param {Entry} [entry] */
declare function nextLook(pace: Pace, coupon: Status, entry?: Entry): number;
/** Whether the coupon is about to open, or has only just. @param {Status} coupon @param {number} now */
declare function isOpening(coupon: Status, now: number): boolean;
/** When to read an entry that has no place yet. The draw itself sends no event, and may wait long for a public value. @param {Pace} pace @param {Status} coupon */
declare function nextLookAtDraw(pace: Pace, coupon: Status): number;
declare const quick: number;
declare const slow: number;
/** The readings of one thing. */
declare class Pace {
    /** When the last answer came. */
    last: number;
    /** A moment between two others, which stays the same until the next answer. @param {number} from @param {number} to */
    between(from: number, to: number): number;
    /** The end of a wait, which is lengthened by up to half. @param {number} wait */
    after(wait: number, since?: number): number;
    /** Whether a failure is too recent to ask again. */
    get resting(): boolean;
    /** @param {number} now */
    answered(now: number): void;
    /** Each failure in a row doubles the rest, unless the device knows that no request has left it. @param {Refusal} refusal */
    failed(refusal: Refusal): void;
    #private;
}
/**
 * Makes a canvas show codes, and returns the function that sets the code. Without a code the canvas is hidden.
 * The API is asked once for each code, when the canvas comes into sight.
 * @param {HTMLCanvasElement} canvas @param {string} url the API's address @returns {(code?: string) => void}
 */
declare function qrOn(canvas: HTMLCanvasElement, url: string): (code?: string) => void;
/** Lets an element grow but not shrink, for as long as its width stays the same. @template {HTMLElement} E @param {E} element */
declare function keepRoom<E extends HTMLElement>(element: E): E;
/** It fires "change" whenever it has learnt something. */
declare class Shopper extends EventTarget {
    /**
     * @param {Doorbuster} client @param {Shop} shop
     * @param {{extras?: Extra[], dealsOnly?: boolean, asGuest?: boolean, named?: Set<string>}} [options] dealsOnly says that the page shows claims and entries
     * only on their deals' cards. asGuest says that the client's token is a guest's. named has the coupons that the page shows
     * even if they are unlisted, so that the user's early access to them is read too.
     */
    constructor(client: Doorbuster, shop: Shop, { extras, dealsOnly, asGuest, named }?: {
        extras?: Extra[];
        dealsOnly?: boolean;
        asGuest?: boolean;
        named?: Set<string>;
    });
    /** The statuses as they are for this user. @type {Map<string, Status>} */
    coupons: Map<string, Status>;
    /** What to read again when the user's things may have changed, beside their belongings. @type {(() => Promise<unknown>)[]} */
    readers: (() => Promise<unknown>)[];
    /** The user's points, if they are among the extras or a reader keeps them here. @type {number | undefined} */
    balance: number | undefined;
    /** By coupon, how many units the user has chosen to claim next. @type {Map<string, number>} */
    quantities: Map<string, number>;
    client: Doorbuster;
    shop: Shop;
    dealsOnly: boolean;
    asGuest: boolean;
    own: Belongings;
    get claims(): Map<string, Claim>;
    /** By coupon. */
    get entries(): Map<string, Entry>;
    get wallet(): "loading" | "loaded" | "failed";
    get showsPoints(): boolean;
    /** Whether a card says that the user has too few points, which the next credit would make untrue. */
    get lacksPoints(): boolean;
    /** Whether the user has a token that is good for a coupon. @param {string} id */
    signedInFor(id: string): boolean;
    /** Counts a view of a coupon whose status has been read. @param {string} id */
    view(id: string): Promise<void>;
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
     * Reads the statuses of some deals now, and again as often as their cards need it, until signal aborts.
     * @param {object} deals
     * @param {() => string[]} deals.shown The coupons that are on show.
     * @param {() => Promise<unknown>} deals.read Reads their statuses, through look or learn.
     * @param {(refusal: Refusal) => void} deals.failed
     * @param {boolean} [deals.grows] Whether a reading may find new deals, and so is worth it when all have ended.
     * @param {AbortSignal} [signal]
     */
    watch({ shown, read, failed, grows }: {
        shown: () => string[];
        read: () => Promise<unknown>;
        failed: (refusal: Refusal) => void;
        grows?: boolean | undefined;
    }, signal?: AbortSignal): Promise<void>;
    /**
     * Does what a deal's button offers. It resolves to the outcome, or to nothing for a tap that does not count.
     * Where a withdrawal gives up a place, the first tap only asks, and the card then offers "stay".
     * @param {string} id @param {"claim" | "enter" | "withdraw" | "stay"} action
     * @returns {Promise<{claim?: Claim, entry?: Entry, refusal?: Refusal}>}
     */
    tap(id: string, action: "claim" | "enter" | "withdraw" | "stay"): Promise<{
        claim?: Claim;
        entry?: Entry;
        refusal?: Refusal;
    }>;
    /** Makes a select offer the quantities of a deal, and returns whether to show it. Once shown it stays, so that no button moves. @param {HTMLSelectElement} select @param {string} id @param {{most: number, quantity: number}} deal */
    offerQuantity(select: HTMLSelectElement, id: string, { most, quantity }: {
        most: number;
        quantity: number;
    }): boolean;
    /** The words for a key. n picks the plural. @param {string} key @param {Record<string, string | number>} [values] */
    say(key: string, values?: Record<string, string | number>): string;
    /** A time as the reader writes it. @param {string} time */
    date(time: string): string;
    /** What to show of a claim. @param {Claim} claim */
    describeClaim(claim: Claim): Message & {
        id: string;
        live: boolean;
        label: string;
        code?: string;
        details: string[][];
        notes: string[];
        payURL?: string;
        useURL?: string;
    };
    /** What to show of a deal whose status has been read. @param {Status} coupon */
    describeDeal(coupon: Status): {
        button: string;
        action: "claim" | "enter" | "stay" | undefined;
        /** The words of the button that withdraws. */
        withdraw: string;
        resting: boolean;
        /** Whether to offer the guests' sign-in. It stays after the sale, for a winner on another device. */
        invites: boolean;
        message: Message | undefined;
        state: "ended" | "upcoming" | "open" | "paused" | "sold_out";
        badge: string;
        price: string;
        supply: string;
        timer: string;
        mayWithdraw: boolean;
        claim: (Message & {
            id: string;
            live: boolean;
            label: string;
            code?: string;
            details: string[][];
            notes: string[];
            payURL?: string;
            useURL?: string;
        }) | undefined;
        others: (Message & {
            id: string;
            live: boolean;
            label: string;
            code?: string;
            details: string[][];
            notes: string[];
            payURL?: string;
            useURL?: string;
        })[];
        most: number;
        quantity: number;
    };
    #private;
}
export type Offer = {
    button?: string;
    action?: "claim" | "enter" | "stay";
    message?: Message;
};
/** @param {Status} coupon @param {number} now @returns {Status["state"]} */
declare function stateOf(coupon: Status, now: number): Status["state"];
/** @param {Claim} claim @param {number} now @returns {Claim["status"] | "outdated"} */
declare function statusOf(claim: Claim, now: number): Claim["status"] | "outdated";
/**
 * The status that a refusal has told, which spares a whole crowd of losers a reading.
 * @param {Status} coupon @param {"sold_out" | "paused"} state @param {number} now @returns {Status}
 */
declare function refusedAs(coupon: Status, state: "sold_out" | "paused", now: number): Status;
/**
 * The status as it is for a user who has early access. A waiting list still opens at the public start.
 * @param {Status} coupon @returns {Status}
 */
declare function withEarlyAccess(coupon: Status): Status;
declare function reached(time: string | null | undefined, now: number): boolean;
declare function repriced(coupon: Status, points_cost: number, now: number): Status;
/**
 * Calls hear for each frame, until the stream ends or signal aborts. It rejects with a Refusal if the stream does not open.
 * @param {string} url
 * @param {{headers: Record<string, string>, timeout: number, signal?: AbortSignal}} options
 * @param {(frame: Record<string, string>) => void} hear A frame has an id, and may have an event and its data.
 */
declare function listen(url: string, { headers, timeout, signal }: {
    headers: Record<string, string>;
    timeout: number;
    signal?: AbortSignal;
}, hear: (frame: Record<string, string>) => void): Promise<void>;
/**
 * Runs step again and again while the page is visible, until signal aborts. A refusal only delays it.
 * @param {number} every @param {AbortSignal | null | undefined} signal @param {() => unknown} step @param {(refusal: Refusal) => void} [failed]
 */
declare function poll(every: number, signal: AbortSignal | null | undefined, step: () => unknown, failed?: (refusal: Refusal) => void): Promise<void>;
declare function sleep(ms: number): Promise<any>;
declare function sleepOffline(ms: number): Promise<void>;
declare function jitter(ms: number): number;
export type Status = {
    id: string;
    name: string;
    description: string;
    state: "upcoming" | "open" | "paused" | "sold_out" | "ended";
    paused?: boolean | undefined;
    remaining: number;
    held: number;
    hold_seconds?: number | undefined;
    points_cost: number;
    per_user_limit: number;
    max_quantity?: number | undefined;
    starts_at: string | null;
    early_access_at?: string | undefined;
    ends_at: string | null;
    valid_until: string | null;
    next_round_at?: string | undefined;
    next_event?: {
        kind: "entries_open" | "early_access" | "entries_close" | "opens" | "draw" | "round" | "ends" | "codes_expire";
        at: string;
    } | undefined;
    round_started_at?: string | undefined;
    round_limit?: number | undefined;
    allocation: "first_come" | "line" | "raffle" | "waitlist";
    entrants: number;
    serving: number;
    passed?: number | undefined;
    entries_open_at?: string | undefined;
    entries_close_at?: string | undefined;
    /**
     * Its group, if only one of the group's coupons may be entered.
     */
    choice_of?: string | undefined;
    guests?: boolean | undefined;
    image_url?: string | undefined;
    use_url?: string | undefined;
    now: string;
    /**
     * A Shopper sets this where it has taken the state or the price from a refusal.
     */
    inferred?: boolean | undefined;
};
export type Claim = {
    /**
     * Also the order number, unless it has an order_id.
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
    points?: number | undefined;
    /**
     * In an order of several units, the id of its first claim.
     */
    order_id?: string | undefined;
    quantity?: number | undefined;
    /**
     * The rest of that order, in the answer to a claim.
     */
    others?: Claim[] | undefined;
};
export type Entry = {
    id: string;
    coupon_id: string;
    status: "entered" | "waiting" | "won" | "lost" | "skipped" | "withdrawn";
    position?: number | null | undefined;
    reason?: string | null | undefined;
    /**
     * The price that the user has agreed to.
     */
    points_cost?: number | undefined;
    claim?: Claim | undefined;
};
export type EntryEvent = Entry & {
    claim_id?: string;
};
export type Notice = {
    id: string;
    kind: string;
    coupon_id: string;
    claim_id?: string | undefined;
    text: string;
    created_at: string;
    read: boolean;
};
export type Extra = "points" | "wishes" | "inbox";
/**
 * All that a page shows of one user.
 */
export type Me = {
    claims: Claim[];
    entries: Entry[];
    early_access: {
        coupon_id: string;
        starts_at: string;
    }[] | null;
    points?: {
        balance: number;
        used: boolean;
    } | undefined;
    wishes?: string[] | undefined;
    inbox?: {
        items: Notice[];
        unread: number;
    } | undefined;
    last_event_id: string;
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
 * What a guest's sign-in form is for.
 */
export type SignIn = {
    /**
     * A coupon that admits guests.
     */
    coupon: string;
    /**
     * What the link in the guest's mail has brought.
     */
    link?: {
        email: string;
        pin: string;
    } | undefined;
    /**
     * Is called when the guest has signed in, or has given up.
     */
    closed: () => void;
};
/**
 * A function is asked again before its token expires, and when it is refused.
 */
export type Token = string | ((renew: boolean) => string | Promise<string>);
export type EventName = "claim" | "entry" | "notice" | "points" | "reset";
export type Delay = "busy" | "offline" | "confirming";
export type Message = {
    tone: "good" | "info" | "warn" | "bad" | "plain";
    text: string;
    lead?: string;
};
export type Options = {
    body?: object;
    headers?: Record<string, string>;
    anonymous?: boolean;
    cache?: RequestCache;
    tries?: number;
    offlineFor?: number;
    onDelay?: (why: Delay) => void;
};
declare class Wording {
    /** @param {Shop} shop @param {() => number} now */
    constructor(shop: Shop, now: () => number);
    shop: Shop;
    /** The words for a key. n picks the plural. @param {string} key @param {Record<string, string | number>} [values] */
    say(key: string, values?: Record<string, string | number>): string;
    /** A time as the reader writes it. @param {string} time */
    date(time: string): string;
    /**
     * What to show of a claim. It is live if it can be used or paid for. lead is the text for a card that shows the code right below.
     * @param {Claim} claim @param {Status} [coupon]
     * @returns {Message & {id: string, live: boolean, label: string, code?: string, details: string[][], notes: string[], payURL?: string, useURL?: string}}
     */
    claim(claim: Claim, coupon?: Status): Message & {
        id: string;
        live: boolean;
        label: string;
        code?: string;
        details: string[][];
        notes: string[];
        payURL?: string;
        useURL?: string;
    };
    /** What to show of a deal, to a user with these claims and this entry. @param {Status} coupon @param {Claim[]} claims @param {Entry} [entry] @param {number} [chosen] units */
    deal(coupon: Status, claims: Claim[], entry?: Entry, chosen?: number): {
        state: "ended" | "upcoming" | "open" | "paused" | "sold_out";
        badge: string;
        price: string;
        supply: string;
        timer: string;
        button: string;
        action: "claim" | "enter" | undefined;
        mayWithdraw: boolean;
        message: Message | undefined;
        claim: (Message & {
            id: string;
            live: boolean;
            label: string;
            code?: string;
            details: string[][];
            notes: string[];
            payURL?: string;
            useURL?: string;
        }) | undefined;
        /** The further claims that can be used or paid for. */
        others: (Message & {
            id: string;
            live: boolean;
            label: string;
            code?: string;
            details: string[][];
            notes: string[];
            payURL?: string;
            useURL?: string;
        })[];
        /** The user can choose up to this many units, and has chosen quantity. */
        most: number;
        quantity: number;
    };
    #private;
}
export {};
