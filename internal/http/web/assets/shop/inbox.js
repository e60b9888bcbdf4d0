// The shopper's notices.

import { h, update } from "../lib/dom.js";
import { badge, card, empty, notice, toast } from "../lib/widgets.js";
import { action, client, nameOf, onChange, own, say, shopper } from "./state.js";

// English has no phrases for these, since the server's own text says more.
function textOf({ kind, coupon_id, claim_id, text }) {
  const unpaid = kind === "entry.won" && ["held", "expired"].includes(own.claims.get(claim_id)?.status);
  return say(`notice.${kind}${unpaid ? "_held" : ""}`, { name: nameOf(coupon_id) }) || text;
}

const entry = (item) => h("li", h("div.heading",
  h("div", h("p", textOf(item)), h("small", shopper.date(item.created_at))), !item.read && badge("pending", say("inbox.new"))));

export function inboxCard() {
  const body = h("div");
  const markRead = action("", () => client.request("POST", "/v1/me/inbox/read", { tries: 2 }).then(() => shopper.refresh()), ".small");
  const none = {
    loading: () => h("p.padded.muted", say("page.loading")),
    failed: () => h("div.padded", notice("bad", say("inbox.failed"))),
    loaded: () => empty("bell", say("inbox.none"), say("inbox.hint")),
  };
  shopper.addEventListener("notice", ({ detail }) => toast(notice("info", textOf(detail))));
  onChange(() => {
    const { items, unread } = own.inbox;
    update(markRead, say("inbox.mark", { n: unread })).hidden = !unread;
    update(body, items.length
      ? h("ul.entries", { tabindex: 0, "aria-label": say("inbox.title") }, items.map(entry))
      : none[shopper.wallet]());
  });
  return card(say("inbox.title"), null, body, markRead);
}
