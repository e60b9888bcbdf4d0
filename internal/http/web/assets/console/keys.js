// Named keys.

import { h, icon } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { badge, button, empty, time } from "../lib/widgets.js";
import { post, remove } from "./api.js";
import { ask, askButton, field, showOnce } from "./form.js";
import { page } from "./layout.js";
import { actions, column, list } from "./table.js";

const roles = {
  editor: "Editor: runs sales, but reads no codes back",
  support: "Support: puts things right for shoppers",
  viewer: "Viewer: sees reports",
  till: "Till: checks and redeems codes at /till, and cannot open the console",
};

function issue() {
  const fields = [field("name", "Who holds it", { required: true }), field("role", "Role", { options: roles })];
  ask({ title: "Issue a key", text: "The action log shows its name beside all that is done with it.", verb: "Issue", fields }, async (holder) => {
    const { name, key } = await post("/keys", holder);
    showOnce(`The key for ${name}`, key);
  });
}

function revokeButton({ id, name }) {
  return askButton({ title: `Revoke the key of ${name}?`, text: "It stops working at once, and whoever uses it is signed out.", verb: "Revoke" }, async () => {
    await remove(`/keys/${id}`);
    return `The key of ${name} is revoked.`;
  });
}

const columns = [
  column("Name", (k) => h("strong", k.name)),
  column("Role", (k) => words(k.role)),
  column("State", (k) => badge(k.revoked_at ? "revoked" : "active")),
  column("Issued", (k) => time(k.created_at)),
  actions((k) => !k.revoked_at && revokeButton(k)),
];

export async function keysPage() {
  const none = empty("key", "No keys issued yet", "Give each colleague a key of their own, so that nobody needs the owner’s.");
  return page({ title: "Keys", hint: "Who else may sign in, and what they may do.", actions: button([icon("plus"), "Issue a key"], issue, ".primary") },
    h("div.card", await list("/keys", columns, none)));
}
