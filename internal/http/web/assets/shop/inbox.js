// The shopper's notices.

import { h, update } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { badge, button, card, empty, time } from "../lib/widgets.js";
import { call } from "./api.js";
import { loadInbox, onChange, state } from "./state.js";

const entry = ({ text, created_at, read }) => h("li", h("div.heading", h("div", h("p", text), h("small", time(created_at))), !read && badge("pending", "New")));

export function inboxCard() {
  const body = h("div");
  const markRead = button("", () => call("POST", "/v1/me/inbox/read").then(loadInbox), ".small");
  onChange(() => {
    const { items, unread } = state.inbox;
    update(markRead, `Mark ${number(unread)} as read`).hidden = !unread;
    update(body, items.length ? h("ul.entries", items.map(entry)) : empty("bell", "No news", "We write when a saved deal opens, or a claim changes."));
  });
  return card("Inbox", null, body, markRead);
}
