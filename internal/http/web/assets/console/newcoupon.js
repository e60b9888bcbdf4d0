// A new coupon: the choice of a kind of sale, and then its form.

import { h, icon } from "../lib/dom.js";
import { number, slug, zone } from "../lib/format.js";
import { path, query } from "../lib/http.js";
import { empty, toast } from "../lib/widgets.js";
import { get, post, scope } from "./api.js";
import { agreeTo, couponForm, differences, offered } from "./couponform.js";
import { stateBadge } from "./coupons.js";
import { inAddress } from "./form.js";
import { backToCoupons, navigate, page } from "./layout.js";
import { doubts, obstacles, previewOf } from "./preview.js";
import { saleOf, sales } from "./sales.js";
import { column, list } from "./table.js";

const sampleUnits = 500;
const backToChoice = () => h("a.crumb", { href: "/admin/new" }, "← Kinds of sale");

function choicePage() {
  const tile = (href, { title, about, symbol }) => h("li", h("a.card", { href }, icon(symbol), h("strong", title), " ", h("small", about)));
  return page({ title: "New coupon", hint: "What kind of sale is it? Every setting stays within reach, whichever you choose.", crumb: backToCoupons() },
    h("ul.sales", Object.entries(sales).map(([name, sale]) => tile(query("/admin/new", { sale: name }), sale)),
      tile("/admin/new?copy", { title: "A copy", about: "The settings of an earlier coupon, with new dates and new stock.", symbol: "plus" })));
}

async function originalsPage() {
  const columns = [column("Coupon", (c) => h("div", h("a", { href: query("/admin/new", { copy: c.id }) }, c.name), h("small", c.id))), column("State", stateBadge)];
  const originals = async (title, archived) => [h("h2", title), h("div.card", await list(query("/coupons", { archived }), columns, empty("ticket", "There are none", "")))];
  return page({ title: "Copy a coupon", hint: "Choose the one to start from.", crumb: backToChoice() }, await Promise.all([originals("Current", false), originals("Archived", true)]));
}

// A starting point has what the form shows, and what the API must be told to start from the same.
function fromSale(sale) {
  const preset = { listed: true, ...sale.preset() };
  if (preset.rounds) preset.rounds.time_zone = zone;
  return { sale, shown: preset, base: preset, title: `New coupon: ${sale.title.toLowerCase()}`, hint: sale.about };
}

async function fromCopy(original) {
  const left = ["id", "stock", "starts_at", "ends_at", "valid_until", "entries_open_at", "entries_close_at", "public_value_source", "early_access", "group", "one_entry_per_group"];
  const stored = await get(path`/coupons/${original}`);
  return {
    sale: { ...saleOf(stored), next: "Now add its stock." }, base: { copy_of: original },
    shown: Object.fromEntries(Object.entries(stored).filter(([name]) => !left.includes(name))),
    title: "New coupon: a copy", hint: `It has the settings of “${stored.name}”, but not its stock, dates, group or pause.`,
  };
}

function suggestID({ name, id }) {
  const prefix = scope.find((pattern) => pattern.endsWith("*"))?.slice(0, -1) ?? "";
  let suggested = "";
  name.addEventListener("input", () => {
    const plain = slug(name.value);
    const next = plain.startsWith(prefix) ? plain : (prefix + plain).slice(0, 64);
    if (id.value === suggested) {
      id.value = next;
      id.dispatchEvent(new Event("input", { bubbles: true }));
    }
    suggested = next;
  });
}

async function formPage({ sale, shown, base, title, hint }, signal) {
  const choices = await offered();
  const untouched = couponForm(shown, choices);
  const draft = () => ({ ...base, ...differences(element, untouched) });
  const preview = (fields) => post(query("/previews", { units: sampleUnits }), fields);
  const save = async (_form, once) => {
    const fields = draft();
    const expected = await preview(fields);
    await agreeTo(doubts(expected, obstacles(expected.coupon)), "Create it like this?", "Create it all the same");
    const { id } = await post("/coupons", fields, once);
    toast(`The coupon is created. ${sale.next}`);
    navigate(path`/admin/coupons/${id}/stock`);
  };
  const element = couponForm(shown, choices, { sale, verb: "Create the coupon", save });
  suggestID(element.elements);
  // What is required and not typed yet has a stand-in, so that there is a preview from the start.
  const withStandIns = async () => {
    const { name, kind, code } = element.elements;
    return preview({ ...draft(), ...(!name.value.trim() && { name: "Your deal" }), ...(kind.value === "shared" && !code.value.trim() && { code: "YOURCODE" }) });
  };
  return page({ title, hint: `${hint} Nobody can claim until you put stock online.`, crumb: backToChoice() },
    h("div.beside", element, previewOf(element, withStandIns, { hint: `With ${number(sampleUnits)} units, as an example.`, signal })));
}

export async function newCouponPage({ signal }) {
  const [sale, original] = [inAddress("sale"), inAddress("copy")];
  if (original) return formPage(await fromCopy(original), signal);
  if (original === "") return originalsPage();
  return Object.hasOwn(sales, sale) ? formPage(fromSale(sales[sale]), signal) : choicePage();
}
