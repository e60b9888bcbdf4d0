// The stores at which a coupon is offered to shoppers nearby.

import { h } from "../lib/dom.js";
import { button, card } from "../lib/widgets.js";
import { get, put } from "./api.js";
import { ask, askButton, field } from "./form.js";
import { actions, column, table } from "./table.js";

const degrees = (name, label, most) => field(name, label, { type: "number", step: "any", min: -most, max: most, required: true });

// The API replaces the whole list, so it is read again just before.
const change = async (url, edit) => put(url, { stores: edit((await get(url)).stores) });

function add(url) {
  const fields = [field("name", "Name", { required: true }), degrees("latitude", "Latitude", 85.05), degrees("longitude", "Longitude", 180)];
  ask({ title: "Add a store", text: "A map gives the two numbers, such as 52.52 and 13.405.", verb: "Add", fields }, async ({ name, latitude, longitude }) => {
    await change(url, (stores) => [...stores, { name, latitude: Number(latitude), longitude: Number(longitude) }]);
    return "The store is added.";
  });
}

function removeButton(url, store) {
  return askButton({ title: `Remove ${store.name}?`, text: "Shoppers near it no longer find this coupon there.", verb: "Remove" }, async () => {
    await change(url, (stores) => stores.filter((other) => JSON.stringify(other) !== JSON.stringify(store)));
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
