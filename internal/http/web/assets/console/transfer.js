// Choosing a file, and sending it with a progress bar.

import { fill, h, icon } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { send } from "./api.js";

export function dropZone(title, hint, chosen) {
  const take = ([file]) => file && chosen(file);
  const hover = (over) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", over);
    if (event.type === "drop") take(event.dataTransfer.files);
  };
  const zone = h("label.drop.empty", { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    icon("upload"), h("strong", title), h("small", hint),
    h("input.visually-hidden", { type: "file", onchange: (event) => take(event.target.files) }));
  return zone;
}

// transfer returns the bar, and a promise of the answer. work names what the server does once it has the file.
export function transfer(method, url, file, work) {
  const label = h("span", `Sending ${file.name}…`);
  const bar = h("progress", { value: 0 });
  const done = send(method, url, file, (share) => {
    fill(label, share < 1 ? `Sending ${file.name}: ${percent(share, 1)}` : `${work} ${file.name}…`);
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
  });
  return { view: h("label.field", label, bar), done };
}
