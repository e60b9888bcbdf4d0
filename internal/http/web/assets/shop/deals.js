// The list of deals, and the ways to look at it.

import { fill, h, icon, update } from "../lib/dom.js";
import { Refusal, query, unlessRefused } from "../lib/http.js";
import { button, empty } from "../lib/widgets.js";
import { deal } from "./deal.js";
import { action, get, isMember, look, onChange, parameters, say, shopper, wordsFor } from "./state.js";

const pageSize = 100;
const radiusKM = 25;
const locateTimeout = 15000;
const mostStrays = 10; // cards whose coupons have left the list, read in one poll
const fewDeals = 6; // so many are taken in at a glance, and need no lists that pick from them
const byState = ["open", "upcoming", "paused", "sold_out", "ended"];

// Three decimals are about 100 metres, which is all that the server needs to know.
function locate() {
  return new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(
    ({ coords }) => resolve(`${coords.latitude.toFixed(3)},${coords.longitude.toFixed(3)}`),
    () => reject(new Refusal(403, { reason: "no_position" })),
    { timeout: locateTimeout }));
}

// listed reads about `most` coupons, and says whether there are more.
async function listed(filter, most) {
  const items = [];
  let cursor = "";
  while (cursor !== null && items.length < most) {
    const page = await look(query("/v1/coupons", { ...filter, limit: pageSize, cursor }));
    items.push(...shopper.learn(page.items));
    cursor = page.next;
  }
  return { items, more: cursor !== null };
}

// One page holds most shops' deals. A longer list is read by state, so that ended ones hide no open one.
async function allDeals(most) {
  const all = await listed({}, 1);
  if (!all.more) return { items: all.items.sort((a, b) => byState.indexOf(a.state) - byState.indexOf(b.state)) };
  const items = [];
  for (const state of byState) {
    const part = await listed({ state }, Math.max(1, most - items.length));
    items.push(...part.items);
    if (part.more) return { items, more: true };
  }
  return { items };
}

async function trending() {
  const trends = await look("/v1/trending");
  const of = (period) => shopper.learn(trends[period]).map(({ id, claims }) => ({ id, note: say(`trend.${period}`, { n: claims }) }));
  return { items: ["today", "week", "month"].flatMap(of) };
}

async function near(most) {
  const { items, more } = await listed({ near: await locate(), radius_km: radiusKM }, most);
  const note = ({ nearest_store, distance_km }) => say("distance", { store: nearest_store.name, km: Math.round(distance_km * 10) / 10 });
  return { more, items: items.map((found) => ({ id: found.id, note: note(found) })) };
}

async function saved() {
  return { items: shopper.learn((await get("/v1/me/wishes?limit=1000")).items) };
}

// linked reads the coupon that the address names, and the listed ones that can be chosen in its place.
async function linked(most) {
  const id = parameters.get("coupon");
  const known = shopper.coupons.get(id);
  const coupon = known?.choice_of ? known : await shopper.look(id);
  if (!coupon.choice_of) return { items: [coupon] };
  const group = (await listed({}, most)).items.filter((item) => item.choice_of === coupon.choice_of);
  return { items: [group.find((item) => item.id === id) ?? (coupon === known ? await shopper.look(id) : coupon), ...group] };
}

// Each shelf reads {items: [{id, note}], more}.
const shelves = [
  parameters.has("coupon") && { name: "one", read: linked },
  { name: "all", read: allDeals },
  { name: "trending", read: trending, forMany: true },
  shopper.shop.nearby && { name: "near", symbol: "pin", read: near },
  isMember() && { name: "saved", symbol: "heart", read: saved, forMany: true },
].filter(Boolean);

export function showDeals(filters, place) {
  // A card's key is its coupon's id or, for a choice, its group after a space, which no id has.
  const cards = new Map();
  const [grid, foot] = [h("ul.deals"), h("div.stack", { role: "status" })];
  // While a shelf is on show no card leaves it or moves, and new ones come last: a tap must not land on another deal.
  let shelf, notes, onCards, most, watching;

  function putOnCard(id) {
    const group = shopper.coupons.get(id).choice_of;
    const key = group ? ` ${group}` : id;
    if (!cards.has(key)) cards.set(key, deal(id));
    if (!onCards.has(key)) grid.append(cards.get(key).view);
    onCards.set(key, [...onCards.get(key) ?? [], id]);
  }

  async function load() {
    const into = notes;
    const { items, more } = await shelf.read(most);
    if (into !== notes) return;
    const first = notes.size === 0;
    for (const { id } of items) {
      if (!notes.has(id)) putOnCard(id);
      notes.set(id, items.find((item) => item.id === id).note);
    }
    if (first && shelf.name === "all") offerShelves(onCards.size > fewDeals);
    const strays = [...notes.keys()].filter((id) => !items.some((item) => item.id === id) && shopper.coupons.get(id).state !== "ended");
    strays.sort(() => Math.random() - 0.5).slice(0, mostStrays).forEach((id) => shopper.look(id).catch(unlessRefused));
    update(foot, notes.size === 0 && h("div.card", empty(shelf.symbol ?? "bag", say(`shelf.${shelf.name}.none`))), more && action(say("page.more"), showMore));
    shopper.changed();
  }

  // The lists on offer change only while no card is on show, since their buttons stand above the cards.
  function offerShelves(many) {
    shelves.forEach((each, index) => (filters.children[index].hidden = Boolean(each.forMany) && !many));
    filters.hidden = [...filters.children].filter((control) => !control.hidden).length < 2;
  }

  function showMore() {
    most += pageSize;
    return load();
  }

  function choose(chosen) {
    [shelf, notes, onCards, most] = [chosen, new Map(), new Map(), pageSize];
    shelves.forEach((each, index) => (filters.children[index].ariaPressed = String(each === shelf)));
    fill(grid);
    fill(foot, h("p.muted", say("page.loading")));
    watching?.abort();
    const { signal } = (watching = new AbortController());
    const failed = (refusal) => signal.aborted || update(foot, wordsFor(refusal));
    shopper.watch({ shown: () => [...notes.keys()], read: load, failed, grows: shelf.name !== "one" }, signal);
  }

  onChange(() => onCards.forEach((ids, key) => cards.get(key).draw(new Map(ids.map((id) => [id, notes.get(id)])))));
  fill(filters, shelves.map((each) => button([each.symbol && icon(each.symbol), say(`shelf.${each.name}`)], () => choose(each), ".small")));
  offerShelves(false);
  fill(place, grid, foot);
  choose(shelves[0]);
}
