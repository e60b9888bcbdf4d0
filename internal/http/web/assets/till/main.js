// The till's page: it joins the controls to the till, and draws what the till knows.

import { h, update } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { sentence } from "../lib/widgets.js";
import { example, isCurrency, minorUnits } from "./amount.js";
import { offerCamera } from "./camera.js";
import { hearScanner } from "./scanner.js";
import { check, forget, giveUp, inDoubt, redeem, retry, till, undo } from "./till.js";
import { verdict } from "./verdict.js";

const rest = 600; // the second half of a double tap must not land on the button that has taken the first one's place

const part = (id) => document.getElementById(id);
const [code, customer, amount, store, currency] = ["code", "customer", "amount", "store", "currency"].map(part);
const dialog = document.querySelector("dialog");
const hinder = (text) => (part("hindrance").textContent = text);
const chosenCurrency = () => currency.value.trim().toUpperCase();

function take(text, user) {
  code.value = "";
  if (!text.trim()) return; // some scanners send two Enters
  stopCamera();
  if (inDoubt()) return hinder(`${text} was not checked, because the code before it was not settled. Scan it again afterwards.`);
  hinder("");
  amount.value = customer.value = "";
  check(text.trim(), user);
}

// takings returns what goes with a redemption, or says what is wrong with it and returns nothing.
function takings() {
  const [typed, unit, place] = [amount.value.trim(), chosenCurrency(), { store: store.value.trim() || undefined }];
  if (!typed) return place;
  if (!isCurrency(unit)) {
    part("settings").open = true;
    return refuse(currency, "An amount needs a currency, such as EUR or USD.");
  }
  const minor = minorUnits(typed, unit);
  return minor === undefined ? refuse(amount, `Write the amount like ${example(unit)}, or leave it out.`) : { ...place, amount: minor, currency: unit };
}

function refuse(field, text) {
  hinder(text);
  field.focus();
}

function draw() {
  const { sale, last, waiting, signedOut } = till;
  const phase = signedOut || waiting ? "" : sale?.phase;
  const shown = {
    identify: phase === "nameless",
    sell: phase === "yes",
    retry: ["unchecked", "redeeming", "undoing"].includes(phase),
    "give-up": phase === "redeeming" && !sale.unwanted,
    "sign-in": signedOut,
    last: last && !inDoubt() && !signedOut,
  };
  for (const [id, visible] of Object.entries(shown)) part(id).hidden = !visible;
  update(part("verdict"), verdict(till));
  if (last) {
    update(part("last").firstElementChild, h("small", `Last redeemed, ${dateTime(last.voucher.redeemed_at)}`), h("strong", last.voucher.coupon.name), h("small", last.code));
    update(dialog.querySelector("p"), `“${last.voucher.coupon.name}” with the code ${last.code} will no longer count as used.`);
  }
  if (shown.sell && sale.refusal) hinder(sentence(sale.refusal.detail));
  if (shown.identify) customer.focus();
}

const actions = {
  redeem() {
    const reported = takings();
    if (reported) redeem(reported);
  },
  retry,
  "give-up": giveUp,
  undo: () => dialog.showModal(),
  confirm() {
    dialog.close();
    undo();
  },
};
const setResting = (resting) => Object.keys(actions).forEach((id) => (part(id).ariaDisabled = resting ? "true" : null));
for (const [id, act] of Object.entries(actions)) {
  part(id).addEventListener("click", () => {
    if (part(id).ariaDisabled) return;
    setResting(true);
    setTimeout(setResting, rest, false);
    hinder("");
    act();
  });
}
part("settings").addEventListener("click", (event) => part("redeem").ariaDisabled && event.preventDefault());

function onSubmit(id, act) {
  part(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

onSubmit("ask", () => take(code.value));
onSubmit("identify", () => {
  const user = customer.value.trim();
  customer.blur(); // the next scan is a code
  take(till.sale.code, user || undefined);
});
part("sign-out").addEventListener("submit", forget);

for (const field of [store, currency]) {
  const key = `doorbuster.till-${field.id}`;
  const keep = () => {
    localStorage.setItem(key, field.value);
    part("unit").textContent = chosenCurrency();
  };
  field.value = localStorage.getItem(key) ?? "";
  field.addEventListener("input", keep);
  keep();
}

const stopCamera = offerCamera(part("camera"), part("viewfinder"), take, hinder);
hearScanner(code, [amount, store, currency], take);
till.onChange = draw;
draw();
document.querySelector("main").ariaBusy = null;
