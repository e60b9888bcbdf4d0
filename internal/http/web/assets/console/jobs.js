// Grants and cancellations for a whole list of users, and their progress.

import { fill, h, update } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { path, poll } from "../lib/http.js";
import { badge, button, card, empty, notice, time } from "../lib/widgets.js";
import { get, inScope, may, post, scope } from "./api.js";
import { claimLink, userLink } from "./claims.js";
import { alertRegion, ask, field, form } from "./form.js";
import { reasonField } from "./support.js";
import { column, table } from "./table.js";

const [pollEvery, idleEvery, pageSize, mostJobs] = [700, 5000, 50, 100];

const reasons = {
  has_claim: "Has a claim already",
  other_of_group: "Holds another coupon of the group",
  erased: "Was erased",
  sold_out: "The stock had run out",
  ended: "The coupon was archived, or its codes had expired",
  no_claim: "Has nothing to cancel",
  redeemed: "Has redeemed a code",
  reserved: "An order has reserved the code",
};

const kinds = {
  grants: { verb: "Grant", question: (trial) => `Grant ${count(trial.claims, "unit")}?` },
  cancellations: { verb: "Cancel them", danger: true, question: (trial) => `Cancel ${count(trial.claims, "claim")}?` },
};

const underWay = (job) => !job.ended_at;
const effect = (job) => (job.kind === "grant" ? `${number(job.claims)} granted` : `${number(job.claims)} cancelled, ${number(job.entries)} withdrawn`);
const tallies = (job) => Object.entries(job.passed_over_by_reason).map(([reason, users]) => h("small", `${reasons[reason]}: ${number(users)}`));

// consent shows what a dry run has found, and starts the job.
function consent(url, route, body, trial) {
  const { verb, danger, question } = kinds[route];
  const harm = danger ? " Cancelled codes stop working for good." : "";
  ask({
    title: question(trial), verb, danger,
    text: `The list “${body.audience}” has ${count(trial.users, "user")}. As things stand, the job ends with ${effect(trial)}.${harm}`,
    fields: [h("div.stack", tallies(trial)), trial.warnings?.map((warning) => notice("warn", warning))],
  }, (_none, once) => post(`${url}/${route}`, body, once).then(() => "The job has begun. You can leave this page."));
}

async function startCard(coupon, url) {
  const lists = (await get("/audiences", { limit: 1000 })).items.filter(({ id }) => inScope(id));
  if (!lists.length && scope.length) {
    return h("div.card", empty("people", "No audiences of yours", `An editor of the whole installation can upload one that is named as your coupons are: ${scope.join(", ")}.`));
  }
  if (!lists.length) {
    return h("div.card", empty("people", "No audiences yet", "Upload a list of users first.", h("a.button", { href: "/admin/audiences" }, "Upload an audience")));
  }
  const routes = { ...(!coupon.archived_at && { grants: "Grant a unit to each user" }), cancellations: "Cancel their claims and entries" };
  const options = { "": "Choose a list", ...Object.fromEntries(lists.map((list) => [list.id, `${list.id} (${count(list.size, "user")})`])) };
  const preview = async ({ route, ...body }) => consent(url, route, body, await post(`${url}/${route}?dry_run=true`, body));
  return card("A whole list at once", "You see what would happen before anything does.", form(".padded.stack", preview,
    h("div.fields", field("route", "What to do", { options: routes }), field("audience", "Audience", { options, required: true }), reasonField()),
    alertRegion(), h("div.row", h("button.primary", "Preview"))));
}

const passedColumns = [
  column("User", (one) => userLink(one.user_id)),
  column("Why", (one) => reasons[one.reason]),
  column("Claim", (one) => one.claim_id && claimLink(one.claim_id)),
];

async function showPassedOver(place, job, earlier = [], cursor = undefined) {
  const { items, next } = (await get(path`/jobs/${job.id}`, { limit: pageSize, cursor })).passed_over;
  const all = [...earlier, ...items];
  const more = next && h("div.more", button("Show more", () => showPassedOver(place, job, all, next), ".small"));
  fill(place, card(`Passed over by job ${job.id}`, null, [table(passedColumns, all), more]));
  place.focus();
}

function stop(job) {
  ask({ title: `Stop job ${job.id}?`, text: "It finishes the users whom it has begun with. What it has done stays.", verb: "Stop the job", danger: true },
    (_none, once) => post(path`/jobs/${job.id}/stop`, undefined, once).then((now) => (now.status === "done" ? "The job was done already." : "The job stops.")));
}

function jobColumns(passedPlace) {
  const bar = (job) => h("progress", { value: job.users ? job.handled : 1, max: job.users || 1, "aria-label": `Job ${job.id}` });
  return [
    column("Job", (job) => h("div", h("strong", `${job.id}: ${job.kind === "grant" ? "Grant to" : "Cancel for"} ${job.audience}`), h("small", job.reason))),
    column("Begun", (job) => h("div", time(job.created_at), h("small", job.actor))),
    column("Status", (job) => h("div.row", badge(job.status), job.status === "running" && may("editor") && button("Stop", () => stop(job), ".small.danger"))),
    column("Progress", (job) => h("div", `${number(job.handled)} of ${count(job.users, "user")}`, bar(job))),
    column("Result", (job) => h("div", effect(job), tallies(job),
      tallies(job).length > 0 && h("div", button("Who was passed over", () => showPassedOver(passedPlace, job), ".small")))),
  ];
}

export async function jobsTab({ coupon, url, signal }) {
  const [place, passedPlace] = [h("div"), h("div.live", { tabindex: -1 })];
  const columns = jobColumns(passedPlace);
  let jobs = [];
  const refresh = async () => {
    jobs = (await get("/jobs", { coupon_id: coupon.id, limit: mostJobs })).items;
    update(place, jobs.length ? table(columns, jobs) : empty("clock", "No jobs yet", "Grants and cancellations for lists appear here."));
  };
  await refresh();
  poll(pollEvery, signal, () => jobs.some(underWay) && refresh());
  poll(idleEvery, signal, () => jobs.some(underWay) || refresh()); // a colleague may begin one
  return [may("editor") && await startCard(coupon, url), card("Jobs", "Newest first.", place), passedPlace];
}
