// What the page knows. Whoever changes it calls changed, and the views draw themselves again.

import { path } from "../lib/http.js";
import { get, look } from "./api.js";

const most = 100; // of coupons, claims, wishes and notices

export const state = {
  coupons: new Map(), // by id: every status that has been read
  wallet: { items: [] },
  entries: { items: [] },
  wishes: new Set(),
  inbox: { items: [], unread: 0 },
  points: null,
  checkIns: null,
};

const views = [];
export const onChange = (view) => views.push(view);
export const changed = () => views.forEach((view) => view());

// The server's clock, as an offset from one that the shopper cannot set. A
// reading can only be late, by the network or a cache, so the furthest ahead is the best.
let offset = -Infinity;
export const serverNow = () => performance.now() + offset;

// learn keeps statuses, and returns them.
export function learn(statuses) {
  for (const status of statuses) {
    offset = Math.max(offset, Date.parse(status.now) - performance.now());
    state.coupons.set(status.id, status);
  }
  return statuses;
}

// The tag matches nothing. It tells the API that this reading is no new view.
export const readCoupon = async (id) => learn([await look(path`/v1/coupons/${id}`, { "If-None-Match": '"poll"' })])[0];

export const readCoupons = async (filter = "") => learn((await look(`/v1/coupons?limit=${most}${filter}`)).items);

export async function readWishes() {
  const wishes = learn((await get(`/v1/me/wishes?limit=${most}`)).items);
  state.wishes = new Set(wishes.map((wish) => wish.id));
  return wishes;
}

// loader returns a function that reads one part of the state. Of readings that overlap, the last begun wins.
function loader(part, url) {
  let begun = 0;
  return async () => {
    const mine = ++begun;
    const value = await get(url);
    if (mine !== begun) return;
    state[part] = value;
    changed();
  };
}

export const loadWallet = loader("wallet", `/v1/me/claims?limit=${most}`);
export const loadEntries = loader("entries", `/v1/me/entries?limit=${most}`);
export const loadInbox = loader("inbox", `/v1/me/inbox?limit=${most}`);
export const loadPoints = loader("points", "/v1/me/points?limit=1");
export const loadCheckIns = loader("checkIns", "/v1/me/check-ins");

// remember puts a claim in the wallet at once, so that a winner never waits for another request.
export function remember(claim) {
  state.wallet.items = [claim, ...state.wallet.items.filter((other) => other.id !== claim.id)];
  changed();
}
