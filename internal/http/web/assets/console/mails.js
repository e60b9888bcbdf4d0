// The mails to a user, and the button that sends one again.
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { path } from "../lib/http.js";
import { badge, button, card, time } from "../lib/widgets.js";
import { may, post } from "./api.js";
import { ask } from "./form.js";
import { couponLink } from "./layout.js";
import { reasonField } from "./support.js";
import { actions, column, liveList } from "./table.js";

const kinds = { claimed: "Their claim", held: "An order to pay", won: "A win", won_held: "A win to pay for", lost: "A loss", expired: "An expired order" };
const tones = { sent: "ok", refused: "failure", unconfirmed: "warning" };

function resendButton(mail) {
  const question = { title: "Send this mail again?", verb: "Send again", text: `It goes to ${mail.user_id}, if what it says is still true.`, fields: reasonField() };
  const resend = (body, once) => post(`/mails/${mail.id}/resend`, body, once).then(() => "The mail is on its way.");
  return button("Send again", () => ask(question, resend), ".small");
}

const mailColumns = [
  column("When", (m) => time(m.ended_at ?? m.created_at)),
  column("About", (m) => h("div", kinds[m.kind], h("small", couponLink(m.coupon_id)))),
  column("Status", (m) => h("div", badge(tones[m.status] ?? m.status, words(m.status)), m.detail && h("small", m.detail))),
  actions((m) => may("support") && m.status !== "waiting" && resendButton(m)),
];

// mailCard is nothing for a user to whom nothing was mailed.
export async function mailCard(user, signal) {
  const mails = user.includes("@") && await liveList(path`/users/${user}/mails`, mailColumns, null, { signal });
  return mails && mails.querySelector("table") && card(`Mail to ${user}`, "Newest first. “Sent” means that your mail server has taken it.", mails);
}
