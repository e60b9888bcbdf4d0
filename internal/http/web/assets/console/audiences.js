// Lists of users, which a coupon can let in or keep out.

import { h } from "../lib/dom.js";
import { count, slug } from "../lib/format.js";
import { path, query } from "../lib/http.js";
import { card, empty, notice, time, toast } from "../lib/widgets.js";
import { mayEverywhere, remove } from "./api.js";
import { askButton, field } from "./form.js";
import { couponLink, page, redraw, stat } from "./layout.js";
import { actions, column, list, numeric } from "./table.js";
import { forgetting } from "./typing.js";
import { uploader } from "./upload.js";

const nameField = (value, options) => field("name", "Name of the audience", { value, pattern: "[\\w\\-]{1,64}", title: "Letters, digits, - and _", ...options });

function uploadCard() {
  const name = nameField("", { placeholder: "Taken from the file’s name", hint: "Letters, digits, - and _." });
  const upload = uploader({
    title: "Drop a file of user ids here, or choose one",
    method: "PUT",
    start: (file) => ({ name: document.querySelector(".before-file input").value.trim() || slug(file.name.replace(/(\.\w+)+$/, "")) }),
    reading: (values) => nameField(values.name, { required: true }),
    url: ({ name, ...reading }) => query(path`/audiences/${name}`, reading),
    figures: (r) => [stat("Users", r.size, r.column && `From the column “${r.column}”`), stat("Duplicates", r.duplicates, "These count once")],
    details: (r) => r.replaced > 0 && notice("warn", `This replaces the ${count(r.replaced, "user")} in “${r.id}”.`),
    verb: (r) => `Save as “${r.id}”`,
    stored(report) {
      forgetting(name)();
      toast(`“${report.id}” has ${count(report.size, "user")}.`);
      redraw();
    },
  });
  return card("Upload an audience", "A name that exists is replaced.", h("div.padded.stack", h("div.fields.before-file", name), upload));
}

function deleteButton({ id }) {
  return askButton({ title: `Delete “${id}”?`, text: "You can upload it again later.", verb: "Delete" },
    (_none, once) => remove(path`/audiences/${id}`, once).then(() => "The audience is deleted."));
}

const columns = [
  column("Audience", (a) => h("strong", a.id)),
  numeric("Users", (a) => a.size),
  column("Used by", (a) => (a.coupon_ids.length ? h("div.row", a.coupon_ids.map((id) => couponLink(id))) : h("span.muted", mayEverywhere("viewer") ? "No coupon" : "None of your coupons"))),
  column("Updated", (a) => time(a.updated_at)),
  mayEverywhere("editor") && actions((a) => !a.coupon_ids.length && deleteButton(a)),
];

export async function audiencesPage() {
  const none = empty("people", "No audiences yet", mayEverywhere("editor") ? "Upload a list of users, then choose it in a coupon’s settings." : "An editor of the whole installation uploads them.");
  return page({ title: "Audiences", hint: "Lists of users that a coupon can let in or keep out." },
    h("div.card", await list("/audiences", columns, none)), mayEverywhere("editor") && uploadCard());
}
