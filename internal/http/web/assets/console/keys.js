// Named keys.

import { h, icon } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { badge, button, empty, time } from "../lib/widgets.js";
import { post, remove } from "./api.js";
import { ask, askButton, field, fromLocal, showOnce } from "./form.js";
import { page } from "./layout.js";
import { actions, column, list } from "./table.js";

// The first is the form's default, and so must be the weakest.
const roles = {
  viewer: "Viewer: sees reports",
  support: "Support: puts things right for shoppers",
  editor: "Editor: runs sales, but reads no codes back",
  owner: "Owner: also reads codes, and issues keys",
  till: "Till: checks and redeems codes at /till, and cannot open the console",
  issuer: "Issuer: claims for users from a mailing tool, and cannot open the console",
};

function issue() {
  const fields = [
    field("name", "Who holds it", { required: true }),
    field("role", "Role", { options: roles }),
    field("coupons", "Only these coupons", { placeholder: "brand-a-*, spring", hint: "Ids, or their starts with a star. Leave it empty for the whole installation." }),
    field("expires_at", "Works until", { type: "datetime-local", hint: "Leave it empty for no end." }),
  ];
  ask({ title: "Issue a key", text: "The action log shows its name beside all that is done with it.", verb: "Issue", fields }, async (terms, once) => {
    const coupons = terms.coupons.trim() ? terms.coupons.split(/[\s,]+/).filter(Boolean) : null;
    const { name, key } = await post("/keys", { ...terms, coupons, expires_at: fromLocal(terms.expires_at) }, once);
    showOnce(`The key for ${name}`, key);
  });
}

function revokeButton({ id, name }) {
  return askButton({ title: `Revoke the key of ${name}?`, text: "It stops working at once, and whoever uses it is signed out.", verb: "Revoke" }, async (_none, once) => {
    await remove(`/keys/${id}`, once);
    return `The key of ${name} is revoked.`;
  });
}

const columns = [
  column("Name", (k) => h("strong", k.name)),
  column("Role", (k) => words(k.role)),
  column("Coupons", (k) => k.coupons?.join(", ") ?? "All"),
  column("State", (k) => h("div", badge(k.state), k.expires_at && k.state !== "revoked" && h("small", "Until ", time(k.expires_at)))),
  column("Issued", (k) => time(k.created_at)),
  column("Last used", (k) => (k.last_used_at ? time(k.last_used_at) : h("span.muted", "Never"))),
  actions((k) => k.state === "active" && revokeButton(k)),
];

export async function keysPage() {
  const none = empty("key", "No keys issued yet", "Give each colleague a key of their own, so that nobody needs the owner’s.");
  return page({ title: "Keys", hint: "Who else may sign in, and what they may do.", actions: button([icon("plus"), "Issue a key"], issue, ".primary") },
    h("div.card", await list("/keys", columns, none)));
}
