// Webhooks, and the deliveries of one.

import { h, icon, update } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { poll, root } from "../lib/http.js";
import { badge, button, card, empty, time, toast } from "../lib/widgets.js";
import { get, patch, post, remove } from "./api.js";
import { ask, askButton, field, showOnce, toggle, valuesIn } from "./form.js";
import { page, redraw, stat } from "./layout.js";
import { actions, column, liveList, numeric } from "./table.js";
import { merge } from "./typing.js";

const readEvery = 2000;

const stateBadge = (w) => (w.paused ? badge("paused") : w.failures ? badge("failed", "Failing") : badge("active"));

function fields(webhook = {}) {
  return [
    field("url", "Address", { type: "url", required: true, value: webhook.url, placeholder: "https://shop.example/hooks/doorbuster" }),
    field("description", "Description", { value: webhook.description }),
    field("events", "Events", { value: webhook.events?.join(", "), placeholder: "All", hint: "With commas between them, such as claim.confirmed, stock.*" }),
  ];
}

const bodyOf = ({ events, ...rest }) => ({ ...rest, events: events.match(/[^\s,]+/g) ?? ["claim.*", "entry.*", "stock.*"] });

function add() {
  ask({ title: "Add a webhook", text: "Doorbuster posts signed events to this address.", verb: "Add", fields: fields() },
    async (values, once) => showOnce("Its signing secret", (await post("/webhooks", bodyOf(values), once)).secret));
}

const columns = [
  column("Address", (w) => h("div", h("a", { href: `/admin/webhooks/${w.id}` }, w.url), h("small", w.description))),
  column("State", stateBadge),
  column("Events", (w) => w.events.join(", ") || "All"),
  numeric("Waiting", (w) => w.pending),
];

export async function webhooksPage({ signal }) {
  const none = empty("send", "No webhooks yet", "Add one to tell your shop of claims and low stock as they happen.");
  return page({ title: "Webhooks", hint: "Where events are sent.", actions: button([icon("plus"), "Add a webhook"], add, ".primary") },
    h("div.card", await liveList("/webhooks", columns, none, { signal })));
}

function replayButton(label, url) {
  return button(label, async () => {
    toast(`${number((await post(`${url}/replay`)).deliveries)} to be sent again.`);
    redraw();
  }, ".small");
}

function webhookButtons(webhook, url) {
  const save = async (_values, once, element) => {
    const changes = merge(element, h("form", fields(await get(url))), (stored) => bodyOf(valuesIn(stored)));
    if (Object.keys(changes).length) await patch(url, changes, once);
    return "Saved.";
  };
  const edit = async () => ask({ title: "Edit the webhook", text: "The change applies to what is sent from now on.", verb: "Save", fields: fields(await get(url)) }, save);
  const renew = () => ask({ title: "Replace the secret?", text: "For a day both secrets sign, so that you have time to change it in your shop.", verb: "Replace" },
    async (_none, once) => showOnce("The new signing secret", (await patch(url, { new_secret: true }, once)).secret));
  const drop = async (_none, once) => {
    await remove(url, once);
    history.pushState(null, "", `${root}/admin/webhooks`);
    return "The webhook is deleted.";
  };
  return h("div.row",
    toggle(url, webhook.paused ? "Resume" : "Pause", () => patch(url, { paused: !webhook.paused }).then(redraw), ".small"),
    button("Edit", edit, ".small"),
    button("New secret", renew, ".small"),
    askButton({ title: "Delete this webhook?", text: "Its deliveries go with it, sent or not.", verb: "Delete" }, drop));
}

export async function webhookPage({ id, signal }) {
  const url = `/webhooks/${id}`;
  const webhook = await get(url);
  const deliveryColumns = [
    column("Recorded", (d) => time(d.created_at)),
    column("State", (d) => badge(d.status)),
    column("Holds", (d) => count(d.events, "event")),
    numeric("Tries", (d) => d.attempts),
    column("Last answer", (d) => d.last_error || d.last_status),
    actions((d) => d.status !== "pending" && replayButton("Send again", `${url}/deliveries/${d.id}`)),
  ];
  const [hint, buttons, stats] = [h("div.row"), h("div"), h("dl.stats")];
  const draw = (w) => {
    update(hint, stateBadge(w), h("code.chip", w.url));
    update(buttons, webhookButtons(w, url));
    update(stats, stat("Waiting", w.pending, "Deliveries"), stat("Failures", w.failures, "Tries in a row"), stat("Dropped", w.dropped, "Events never delivered"));
  };
  draw(webhook);
  const deliveries = await liveList(`${url}/deliveries`, deliveryColumns, empty("send", "Nothing sent yet", "Deliveries appear here as events happen."), { signal });
  poll(readEvery, signal, async () => draw(await get(url)));
  const crumb = h("a.crumb", { href: "/admin/webhooks" }, "← Webhooks");
  return page({ title: webhook.description || "Webhook", crumb, hint, actions: buttons }, stats,
    card("Deliveries", "Newest first.", deliveries, replayButton("Send the failed again", url)));
}
