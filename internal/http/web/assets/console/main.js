// Shows the page that the address names.

import { fill, h } from "../lib/dom.js";
import { root } from "../lib/http.js";
import { button, empty, explain } from "../lib/widgets.js";
import { actionsPage } from "./actions.js";
import { may, scope } from "./api.js";
import { audiencesPage } from "./audiences.js";
import { couponPage } from "./coupon.js";
import { couponsPage } from "./coupons.js";
import { download } from "./download.js";
import { findPage } from "./find.js";
import { onHealthy, watchHealth } from "./health.js";
import { keysPage } from "./keys.js";
import { navigate, page, redraw } from "./layout.js";
import { newCouponPage } from "./newcoupon.js";
import { pointsPage } from "./points.js";
import { systemPage } from "./system.js";
import { forgetAll, remember, restore } from "./typing.js";
import { webhookPage, webhooksPage } from "./webhooks.js";

// A view gets the pattern's groups, and a signal that aborts when the page is left. A narrow key gets no page of the installation.
const installation = true;
const routes = [
  [/^(\/coupons)?$/, "viewer", couponsPage],
  [/^\/new$/, "editor", newCouponPage],
  [/^\/coupons\/(?<id>[\w-]+)(\/(?<tab>\w+))?$/, "viewer", couponPage],
  [/^\/find$/, "viewer", findPage],
  [/^\/audiences$/, "viewer", audiencesPage],
  [/^\/points$/, "editor", pointsPage, installation],
  [/^\/actions$/, "viewer", actionsPage],
  [/^\/system$/, "viewer", systemPage, installation],
  [/^\/webhooks$/, "owner", webhooksPage, installation],
  [/^\/webhooks\/(?<id>\d+)$/, "owner", webhookPage, installation],
  [/^\/keys$/, "owner", keysPage, installation],
];

const main = document.getElementById("main");
let visit = new AbortController();

function deadEnd(title, symbol, heading, text) {
  return page({ title }, h("div.card", empty(symbol, heading, text, h("a.button", { href: "/admin" }, "Go to the coupons"))));
}

async function viewOf(place, signal) {
  const [pattern, role, view, wide] = routes.find(([candidate]) => candidate.test(place)) ?? [];
  if (!view) return deadEnd("Not found", "search", "There is no such page", "Check the address.");
  if (!may(role)) return deadEnd("Not allowed", "lock", `This page is for the role ${role}`, "Ask the owner for another key if you need it.");
  if (wide && scope.length) return deadEnd("Not allowed", "lock", "This page is about the whole installation", `Your rights are only for the coupons ${scope.join(", ")}.`);
  try {
    return await view({ ...place.match(pattern).groups, signal });
  } catch (error) {
    if (error.status === 404) return deadEnd("Not found", "search", "There is nothing here", error.message);
    if (error.passing) onHealthy(redraw, signal);
    return page({ title: "This page could not be loaded" }, explain(error), h("div", button("Try again", redraw)));
  }
}

function markSection(place) {
  const section = place.split("/")[1];
  const current = `${root}/admin/${!section || section === "new" ? "coupons" : section}`;
  for (const link of document.querySelectorAll(".sidebar nav a")) link.ariaCurrent = link.pathname === current ? "page" : null;
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const place = location.pathname.slice(root.length).replace(/^\/admin|\/$/g, "");
  main.ariaBusy = "true";
  const view = await viewOf(place, signal);
  if (signal.aborted) return;
  const first = main.dataset.place === undefined;
  const typedIn = main.dataset.place === place && main.contains(document.activeElement) && document.activeElement.name;
  if (main.dataset.place !== place) {
    markSection(place);
    scrollTo(0, 0);
  }
  fill(main, view);
  main.dataset.place = place;
  restore(main);
  main.ariaBusy = null;
  document.title = `${main.querySelector("h1").textContent} · Doorbuster`;
  if (!first) ([...main.querySelectorAll("[name]")].find(({ name }) => name === typedIn) ?? main).focus({ preventScroll: true });
}

// The server's links are relative, and the address is about to change under them.
for (const link of document.querySelectorAll(".sidebar a")) link.href = link.pathname;
document.forms[0].action += "";

document.forms[0].addEventListener("submit", forgetAll);
main.addEventListener("input", (event) => remember(event.target));
addEventListener("redraw", show);
addEventListener("popstate", () => {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  show();
});
// The second half of a double click would land on whatever the first has put there.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });
addEventListener("click", (event) => {
  const link = event.target.closest(`a[href^='${root}/admin'], a.skip`);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.matches(".skip")) main.focus();
  else navigate(link.pathname.slice(root.length) + link.search);
});
addEventListener("click", (event) => {
  const link = event.target.closest(`a[download][href^='${root}/v1/admin/']`);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  download(link);
});
show();
watchHealth();
