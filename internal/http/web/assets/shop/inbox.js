// The shopper's notices.

import { h, update } from "../lib/dom.js";
import { badge, card, empty, notice, toast } from "../lib/widgets.js";
import { action, client, nameOf, onChange, own, say, shopper } from "./state.js";

// English has no phrases for these, since the server's own text says more.
const textOf = ({ kind, coupon_id, text }) => say(`notice.${kind}`, { name: nameOf(coupon_id) }) || text;

const entry = (item) => h("li", h("div.heading",
  h("div", h("p", textOf(item)), h("small", shopper.date(item.created_at))), !item.read && badge("pending", say("inbox.new"))));

export function inboxCard() {
  const body = h("div");
  const markRead = action("", () => client.request("POST", "/v1/me/inbox/read", { tries: 2 }).then(() => shopper.refresh()), ".small");
  shopper.addEventListener("notice", ({ detail }) => toast(notice("info", textOf(detail))));
  onChange(() => {
    const { items, unread } = own.inbox;
    update(markRead, say("inbox.mark", { n: unread })).hidden = !unread;
    update(body, items.length
      ? h("ul.entries", { tabindex: 0, "aria-label": say("inbox.title") }, items.map(entry))
      : empty("bell", say("inbox.none"), say("inbox.hint")));
  });
  return card(say("inbox.title"), null, body, markRead);
}
