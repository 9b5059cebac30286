// The job list: filtered by status, paged, kept current, and exported as CSV.

import { download, fetchJson } from "../api.js";
import { alertUser, arrange, button, html, show, strip } from "../dom.js";
import { poll } from "../poll.js";
import { uploadEvents } from "../upload/queue.js";
import { isActive } from "./parts.js";
import { COLUMNS, jobRow } from "./row.js";

const PAGE_SIZE = 10;
const FILTERS = {
  "": "All",
  queued: "Queued",
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
};

// Kept between visits, so that Back from a result returns to the same page of the list.
let status = "";
let cursors = [];

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export async function showJobs(section, signal) {
  const body = html("tbody");
  const empty = html("p", { class: "empty" });
  const pageNumber = html("span", { class: "muted" });
  const newer = button("Newer", () => turnTo(cursors.slice(0, -1)));
  const older = button("Older", () => turnTo([...cursors, next]));
  const pager = html("div", { class: "line pager", hidden: true }, pageNumber, newer, older);
  let rows = new Map();
  let next = null;
  let latest = 0;

  async function refresh() {
    const request = ++latest;
    const page = await fetchJson(
      `jobs?${query({ status, limit: PAGE_SIZE, cursor: cursors.at(-1) })}`,
      { signal },
    );
    if (request === latest) draw(page);
    return page.jobs.some(isActive) ? 500 : 3000;
  }
  function draw(page) {
    rows = new Map(page.jobs.map((job) => [job.id, rows.get(job.id) ?? jobRow(job, refresh)]));
    for (const job of page.jobs) rows.get(job.id).update(job);
    arrange(
      body,
      [...rows.values()].map(({ element }) => element),
    );
    next = page.next;
    newer.disabled = !cursors.length;
    older.disabled = !next;
    pager.hidden = newer.disabled && older.disabled;
    show(pageNumber, `Page ${cursors.length + 1}`);
    show(
      empty,
      !rows.size &&
        (status ? `No ${status} jobs.` : "No jobs yet. The scans you send appear here."),
    );
  }
  function turnTo(trail) {
    cursors = trail;
    return refresh().catch((error) => signal.aborted || alertUser(error.message));
  }
  function filter(chosen) {
    status = chosen;
    turnTo([]);
  }

  const csv = button("Export CSV", () => download(`jobs.csv?${query({ status })}`, "jobs.csv"));
  const head = html(
    "tr",
    {},
    COLUMNS.map((name) => html("th", { scope: "col" }, name)),
  );
  show(
    section,
    html(
      "div",
      { class: "line heading" },
      html("h2", {}, "Jobs"),
      strip("Status", FILTERS, status, filter),
      csv,
    ),
    html(
      "div",
      { class: "card" },
      html("table", { class: "jobs" }, html("thead", {}, head), body),
      empty,
    ),
    pager,
  );
  uploadEvents.addEventListener("accepted", () => turnTo(cursors), { signal });
  await poll(() => (document.hidden ? 500 : refresh()), signal);
}
