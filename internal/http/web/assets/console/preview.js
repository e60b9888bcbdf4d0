// Beside the coupon form: the card as shoppers will see it, and what will happen. The server works both out from the form's values.

import { Doorbuster, Shopper } from "../../../sdk/doorbuster.js";
import { h, update } from "../lib/dom.js";
import { unlessRefused } from "../lib/http.js";
import { badge, card, notice, sentence } from "../lib/widgets.js";
import { agenda, failedChecks, inSentences } from "./outlook.js";
import { warning } from "./wording.js";

const typingPause = 400;
const worthSaying = ["no_time_to_redeem", "one_round_each", "one_shard"];

let visitor;

// newVisitor resolves to a shopper who has not signed in, and whose words are those of the shop's own pages.
function newVisitor() {
  const client = new Doorbuster();
  return (visitor ??= client.shop().then((shop) => new Shopper(client, shop)));
}

function dealCard(shopper, status) {
  const deal = shopper.describeDeal(status);
  return [
    status.image_url && h("img", { src: status.image_url, alt: "", referrerpolicy: "no-referrer" }),
    h("div", badge(deal.state, deal.badge)), h("h3", status.name), status.description && h("p.muted", status.description),
    h("div.row.spread.muted", h("span", [deal.price, deal.supply].filter(Boolean).join(" · ")), h("span", deal.timer)),
    deal.most > 1 && h("div.row.spread", shopper.say("quantity"), h("span.button.small", `1 to ${deal.most}`)),
    h(deal.action || deal.invites ? "span.button.primary" : "span.button", deal.invites ? shopper.say("guest.sign_in") : deal.button),
  ];
}

// obstacles are the failed checks that no later step, such as adding stock, puts right.
export const obstacles = (coupon) => failedChecks(coupon).filter(({ code }) => !["stock", "pause"].includes(code));

// doubts has a notice for each thing that the author of a preview should agree to.
export const doubts = ({ effects }, checks) => [...effects.map(warning), ...checks.map(({ detail }) => notice("warn", detail))];

// previewOf follows a form. ask gets the server's preview of what the form holds now.
export function previewOf(form, ask, { hint, signal }) {
  const [deal, story, notes] = [h("div.deal-preview.padded"), h("div.stack"), h("div.stack.live", { role: "status" })];
  let [timer, asked] = [0, 0];
  async function refresh() {
    const turn = ++asked;
    try {
      const [preview, shopper] = await Promise.all([ask(), newVisitor()]);
      if (turn !== asked) return;
      const { coupon, status, effects } = preview;
      update(deal, dealCard(shopper, status)).lang = shopper.shop.lang;
      update(story, agenda(coupon), h("p", inSentences(coupon)));
      update(notes, doubts(preview, effects.length ? [] : obstacles(coupon)), coupon.warning_details.filter(({ code }) => worthSaying.includes(code)).map(warning));
    } catch (error) {
      unlessRefused(error);
      if (turn !== asked) return;
      update(story);
      update(notes, notice("info", error.passing ? "Doorbuster cannot say just now." : `It cannot be saved like this. ${sentence(error.message)}`));
    }
  }
  const soon = (delay) => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || refresh(), delay);
  };
  form.addEventListener("input", () => soon(typingPause));
  soon(0);
  return h("aside.stack.preview", { "aria-label": "Preview" },
    card("What shoppers see", hint, deal),
    card("What will happen", null, h("div.padded.stack", notes, story)));
}
