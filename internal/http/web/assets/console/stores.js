// The stores at which a coupon is offered to shoppers nearby.

import { h } from "../lib/dom.js";
import { button, card } from "../lib/widgets.js";
import { get, put } from "./api.js";
import { ask, askButton, field } from "./form.js";
import { actions, column, table } from "./table.js";

const degrees = (name, label, most) => field(name, label, { type: "number", step: "any", min: -most, max: most, required: true });

// The API replaces the whole list, so it is read again just before. An earlier try may have made the change already.
async function change(url, store, wanted, once) {
  const { stores } = await get(url);
  const others = stores.filter((other) => ["name", "latitude", "longitude"].some((part) => other[part] !== store[part]));
  const listed = others.length < stores.length;
  if (listed !== wanted) await put(url, { stores: wanted ? [...others, store] : others }, once);
}

function add(url) {
  const fields = [field("name", "Name", { required: true }), degrees("latitude", "Latitude", 85.05), degrees("longitude", "Longitude", 180)];
  ask({ title: "Add a store", text: "A map gives the two numbers, such as 52.52 and 13.405.", verb: "Add", fields }, async ({ name, latitude, longitude }, once) => {
    await change(url, { name: name.trim(), latitude: Number(latitude), longitude: Number(longitude) }, true, once);
    return "The store is added.";
  });
}

function removeButton(url, store) {
  return askButton({ title: `Remove ${store.name}?`, text: "Shoppers near it no longer find this coupon there.", verb: "Remove" }, async (_none, once) => {
    await change(url, store, false, once);
    return "The store is removed.";
  });
}

export async function storesCard(couponURL, editable) {
  const url = `${couponURL}/stores`;
  const { stores } = await get(url);
  const columns = [
    column("Store", (s) => h("strong", s.name)),
    column("Latitude", (s) => s.latitude),
    column("Longitude", (s) => s.longitude),
    editable && actions((s) => removeButton(url, s)),
  ];
  const hint = "Shoppers find a listed coupon under “Near me” when one of its stores is close.";
  return card("Stores", hint, stores.length > 0 && table(columns, stores), editable && button("Add a store", () => add(url)));
}
