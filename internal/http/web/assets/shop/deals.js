// The list of deals, and the ways to look at it.

import { fill, h, icon } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { Refusal, jitter, poll } from "../lib/http.js";
import { button, empty, explain } from "../lib/widgets.js";
import { look, user } from "./api.js";
import { deal } from "./deal.js";
import { changed, learn, onChange, readCoupon, readCoupons, readWishes } from "./state.js";

const pollEvery = 4000;
const tickEvery = 250;
const radiusKM = 25;
const locateTimeout = 15000;

const linked = new URLSearchParams(location.search).get("coupon");
const byState = ["open", "upcoming", "paused", "sold_out", "ended"];
const periods = { today: "today", week: "this week", month: "this month" };

let position;

// Three decimals are about 100 metres, which is all that the server needs to know.
function locate() {
  return new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(
    ({ coords }) => resolve(`${coords.latitude.toFixed(3)},${coords.longitude.toFixed(3)}`),
    () => reject(new Refusal(403, { detail: "Your browser did not tell where you are. Allow it to, and try again." })),
    { timeout: locateTimeout }));
}

// Cards keep their places while a page is open: one that moved could take a tap meant for another.
const firstStates = new Map();
function rank({ id, state }) {
  if (!firstStates.has(id)) firstStates.set(id, byState.indexOf(state));
  return firstStates.get(id);
}

// Each shelf reads a list of {id, note}.
const shelves = [
  linked && { label: "This deal", read: async () => [await readCoupon(linked)] },
  {
    label: "All deals",
    none: ["bag", "No deals right now", "New ones appear here by themselves."],
    read: async () => (await readCoupons()).sort((a, b) => rank(a) - rank(b)),
  },
  {
    label: "Trending",
    none: ["bag", "Nothing is trending yet", "The deals that are claimed most appear here."],
    async read() {
      const trends = await look("/v1/trending");
      const all = Object.entries(periods).flatMap(([period, name]) => learn(trends[period]).map(({ id, claims }) => ({ id, note: `${number(claims)} claimed ${name}` })));
      return all.filter((trend, index) => all.findIndex(({ id }) => id === trend.id) === index);
    },
  },
  {
    label: [icon("pin"), "Near me"],
    none: ["pin", "Nothing near you", `No open deal has a store within ${radiusKM} km.`],
    async read() {
      position ??= await locate();
      const found = await readCoupons(`&near=${position}&radius_km=${radiusKM}`);
      return found.map(({ id, distance_km, nearest_store }) => ({ id, note: `${nearest_store.name}, ${distance_km.toFixed(1)} km` }));
    },
  },
  user && { label: [icon("heart"), "Saved"], none: ["heart", "Nothing saved", "Save a deal that has not opened yet, and we tell you when it does."], read: readWishes },
].filter(Boolean);

export function showDeals(filters, place) {
  const cards = new Map();
  const grid = h("ul.deals");
  let [shelf, shown] = [shelves[0], []];

  async function load(from = shelf) {
    const entries = await from.read();
    if (from !== shelf) return;
    shown = entries;
    for (const { id } of shown) if (!cards.has(id)) cards.set(id, deal(id));
    const views = shown.map(({ id }) => cards.get(id).view);
    if (views.length !== grid.children.length || views.some((view, index) => view !== grid.children[index])) fill(grid, views);
    if (!shown.length) fill(place, h("div.card", empty(...shelf.none)));
    else if (!grid.isConnected) fill(place, grid);
    changed();
  }

  async function choose(chosen) {
    shelf = chosen;
    shelves.forEach((each, index) => (filters.children[index].ariaPressed = String(each === shelf)));
    await load().catch((error) => chosen === shelf && fill(place, explain(error)));
  }

  const draw = () => shown.forEach(({ id, note }) => cards.get(id).draw(note));
  onChange(draw);
  setInterval(draw, tickEvery);
  fill(filters, shelves.map((each) => button(each.label, () => choose(each), ".small")));
  poll(jitter(pollEvery), null, load);
  return choose(shelf);
}
