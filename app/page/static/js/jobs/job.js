// One job's page: its progress, and then its result or the reason it has none.

import { fetchBlob, fetchJson } from "../api.js";
import { button, html, setTitle, show } from "../dom.js";
import { when } from "../format.js";
import { guardLeaving } from "../leaving.js";
import { patiently, poll } from "../poll.js";
import { showResult } from "../result/result.js";
import { cancel, erase, isActive, needsSeries, statusText, syntheticBadge } from "./parts.js";
import { listUrl } from "./selection.js";
import { failure, seriesChoice } from "./unfinished.js";

const fullName = ({ name, series }) => (series ? `${name}, series ${series}` : name);

function heading(job) {
  async function remove() {
    if (!confirm("Delete this job, its scan and all its results? This cannot be undone.")) return;
    await erase(job);
    guardLeaving(() => false);
    location.replace(listUrl());
  }
  return html(
    "header",
    { class: "line" },
    html("a", { class: "back", href: listUrl(), "aria-label": "All jobs" }, "←"),
    html("h1", {}, html("bdi", {}, fullName(job))),
    html("span", { class: "muted" }, `${job.model} · ${when(job.created_at)}`),
    job.synthetic && syntheticBadge(),
    button("Delete", remove, { class: "quiet end" }),
  );
}

const whyNotReady = (signal) =>
  fetchBlob("health/ready", { signal }).then(
    () => null,
    (error) => error.message,
  );

/** Shows progress until the job ends, and returns it as it ended. */
async function follow(job, body, signal) {
  const stage = html("h2", {}, statusText(job));
  const bar = html("progress", { "aria-label": "Progress", value: job.progress });
  const note = html("p", { class: "muted" }, "You can leave this page: the job goes on.");
  const obstacle = html("p", { class: "notice" });
  show(
    body,
    html(
      "section",
      { class: "card state" },
      stage,
      bar,
      obstacle,
      note,
      button("Cancel", () => cancel(job)),
    ),
  );
  await poll(async () => {
    // The service answers at once when the job ends, and otherwise after the wait.
    job = await fetchJson(`jobs/${job.id}?wait=0.5`, { signal });
    show(stage, statusText(job));
    bar.value = job.progress;
    show(obstacle, job.status === "queued" && (await whyNotReady(signal)));
    return isActive(job) ? 0 : undefined;
  }, signal);
  signal.throwIfAborted();
  return job;
}

export async function showJob(main, id, signal) {
  let job = await patiently(`jobs/${id}`, signal);
  setTitle(fullName(job));
  const body = html("div", { class: "body" });
  show(main, html("div", { class: "job" }, heading(job), body));
  if (isActive(job)) job = await follow(job, body, signal);
  if (job.result) await showResult(body, job, signal);
  else show(body, needsSeries(job) ? seriesChoice(job) : await failure(job, signal));
}
