// The choice among the coupons of a group that allows only one entry, such as the sizes of a shoe.

import { fill, h } from "../lib/dom.js";
import { say, shopper } from "./state.js";

const inPlay = ["entered", "waiting", "pending", "held", "confirmed", "redeemed"];
const nameOf = (id) => shopper.coupons.get(id).name;

// takenAmong returns the coupon for which the user waits, or which they hold.
function takenAmong(ids) {
  return [...shopper.entries.values(), ...shopper.claims.values()].find(({ coupon_id, status }) => ids.includes(coupon_id) && inPlay.includes(status))?.coupon_id;
}

// choice returns a field, and the function that offers some coupons in it and returns the chosen one.
// The choice is fixed while the user has an entry or a claim.
export function choice(first) {
  let chosen = first;
  let listed;
  const select = h("select", { id: `choice-${first}`, oninput() {
    chosen = select.value;
    shopper.view(chosen);
    shopper.changed();
  } });
  const view = h("div.field", { hidden: true }, h("label", { for: `choice-${first}` }, say("choose_one")), select);

  function offer(ids) {
    const sorted = [...ids].sort((a, b) => nameOf(a).localeCompare(nameOf(b), shopper.shop.lang, { numeric: true }));
    const options = JSON.stringify(sorted.map((id) => [id, nameOf(id)]));
    if (options !== listed) fill(select, sorted.map((id) => h("option", { value: id }, nameOf(id))));
    const taken = takenAmong(ids);
    [listed, chosen] = [options, taken ?? (ids.includes(chosen) ? chosen : sorted[0])];
    if (select.value !== chosen) select.value = chosen;
    [select.disabled, view.hidden] = [Boolean(taken), ids.length < 2];
    return chosen;
  }
  return { view, offer };
}
