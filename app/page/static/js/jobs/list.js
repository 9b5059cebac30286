// The job list: searched, sorted, paged, kept current, and exported as CSV.

import { download, fetchJson } from "../api.js";
import { alertUser, arrange, button, html, show } from "../dom.js";
import { count } from "../format.js";
import { poll } from "../poll.js";
import { uploadEvents } from "../upload/queue.js";
import { bulkActions } from "./bulk.js";
import { filters } from "./filters.js";
import { isActive } from "./parts.js";
import { COLUMNS, jobRow } from "./row.js";
import { keepInUrl, query, selectionInUrl } from "./selection.js";

const PAGE_SIZE = 20;

function whyEmpty({ search, status, review_status }) {
  if (search || review_status) return "No job matches.";
  return status ? `No ${status} jobs.` : "No jobs yet. The scans you send appear here.";
}

export async function showJobs(section, signal) {
  const selection = selectionInUrl();
  selection.page = Math.max(1, parseInt(selection.page) || 1);
  const ticked = new Map();
  const bulk = bulkActions(ticked, refresh);
  const body = html("tbody");
  const empty = html("p", { class: "empty" });
  const [total, pageNumber] = [0, 1].map(() => html("span", { class: "muted" }));
  const turn = (label, by) =>
    button(label, () => change({ page: selection.page + by }), { repeats: true });
  const [previous, next] = [turn("Previous", -1), turn("Next", 1)];
  const pager = html("div", { class: "line pager", hidden: true }, pageNumber, previous, next);
  const all = html("input", {
    type: "checkbox",
    "aria-label": "Select all on this page",
    onchange: () => tick(jobs, all.checked),
  });
  const controls = html("div", { class: "line filters" }, filters(selection, change));
  let [rows, jobs, latest] = [new Map(), [], 0];

  async function refresh() {
    const [request, { page, ...wanted }] = [++latest, selection];
    const paging = { limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE };
    const found = await fetchJson(`jobs?${query({ ...wanted, ...paging })}`, { signal }).catch(
      (error) => {
        show(empty); // nobody knows now whether there are jobs
        throw error;
      },
    );
    const pages = Math.max(1, Math.ceil(found.total / PAGE_SIZE));
    if (request === latest) await (page > pages ? change({ page: pages }) : draw(found, pages));
    return found.jobs.some(isActive) ? 500 : 3000;
  }
  function draw(found, pages) {
    const onTick = (id) => (on) => tick([jobs.find((job) => job.id === id)], on);
    const rowOf = (job) => rows.get(job.id) ?? jobRow(job, refresh, onTick(job.id));
    jobs = found.jobs;
    rows = new Map(jobs.map((job) => [job.id, rowOf(job)]));
    arrange(
      body,
      [...rows.values()].map(({ element }) => element),
    );
    tick(
      jobs.filter(({ id }) => ticked.has(id)),
      true,
    );
    previous.disabled = selection.page === 1;
    next.disabled = selection.page === pages;
    pager.hidden = pages === 1;
    show(total, count(found.total, "job"));
    show(pageNumber, `Page ${selection.page} of ${pages}`);
    show(empty, !jobs.length && whyEmpty(selection));
  }
  function tick(chosen, on) {
    for (const job of chosen) ticked[on ? "set" : "delete"](job.id, job);
    for (const job of jobs) rows.get(job.id).update(job, ticked.has(job.id));
    all.checked = jobs.length > 0 && jobs.every(({ id }) => ticked.has(id));
    bulk.update();
  }
  function change(changes) {
    if (!changes.page) ticked.clear(); // so that nothing is done to jobs that a filter hides
    keepInUrl(Object.assign(selection, { page: 1 }, changes));
    return refresh().catch((error) => signal.aborted || alertUser(error.message));
  }
  // Whoever sends scans wants to see them arrive.
  function showNewest() {
    change({ search: "", status: "", review_status: "", sort: "newest" });
    show(controls, filters(selection, change));
  }
  function exportCsv() {
    const { page, ...wanted } = selection;
    return download(`jobs.csv?${query(wanted)}`, "jobs.csv");
  }

  const head = html(
    "tr",
    {},
    html("th", { scope: "col" }, all),
    COLUMNS.map((name) => html("th", { scope: "col" }, name)),
  );
  show(
    section,
    html(
      "div",
      { class: "line heading" },
      html("h2", {}, "Jobs"),
      total,
      button("Export CSV", exportCsv, { class: "end" }),
    ),
    controls,
    html(
      "div",
      { class: "card" },
      html("table", { class: "jobs" }, html("thead", {}, head), body),
      empty,
    ),
    pager,
    bulk.element,
  );
  keepInUrl(selection);
  uploadEvents.addEventListener("enqueued", showNewest, { signal });
  uploadEvents.addEventListener("accepted", () => change({ page: selection.page }), { signal });
  await poll(() => (document.hidden ? 500 : refresh()), signal);
}
