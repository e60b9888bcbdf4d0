// Importing the points that users have elsewhere.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { query } from "../lib/http.js";
import { card, toast } from "../lib/widgets.js";
import { field } from "./form.js";
import { page, redraw, stat } from "./layout.js";
import { column, numeric } from "./table.js";
import { sampleTable, uploader } from "./upload.js";

const sampleColumns = [column("User", (line) => h("code.chip", line.user_id)), numeric("Points", (line) => line.points)];

export function pointsPage() {
  const upload = uploader({
    title: "Drop a file of users and their points here, or choose one",
    method: "POST",
    start: () => ({ ref: "opening" }),
    reading: (values) => [
      field("balance_column", "Column with the points", { value: values.balance_column, placeholder: "Detect" }),
      field("ref", "Name of the import", { value: values.ref, required: true }),
    ],
    url: (reading) => query("/points/import", reading),
    figures: (r) => [
      stat("Users", r.users, `From the column “${r.column}”`),
      stat("Points", r.points, `From the column “${r.balance_column}”`),
      stat("Unchanged", r.unchanged, "Imported under this name before, or 0"),
    ],
    sample: (r) => sampleTable(sampleColumns, r.sample),
    verb: (r) => r.users > 0 && `Credit ${count(r.users, "user")}`,
    stored(report) {
      toast(`${count(report.points, "point")} went to ${count(report.users, "user")}.`);
      redraw();
    },
  });
  return page({ title: "Points", hint: "To see or change one user’s points, look them up under Find." },
    card("Import points", "They are added to what each user has, once for each name of an import.", h("div.padded", upload)));
}
