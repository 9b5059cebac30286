// What the job list and a job's own page both show.

import { fetchBlob, fetchJson } from "../api.js";
import { html } from "../dom.js";
import { percent, title } from "../format.js";

const STAGES = {
  "load model": "Loading the model",
  read: "Reading",
  prepare: "Preparing",
  predict: "Segmenting",
  measure: "Measuring",
  write: "Saving",
};

export const jobUrl = (job) => `#/jobs/${job.id}`;

export const isActive = (job) => job.status === "queued" || job.status === "running";

export const needsSeries = (job) => Boolean(job.error?.series);

export const cancel = (job) => fetchJson(`jobs/${job.id}/cancel`, { method: "POST" });

export const erase = (job) => fetchBlob(`jobs/${job.id}`, { method: "DELETE" });

export function syntheticBadge() {
  return html(
    "span",
    { class: "badge", title: "Trained on phantoms, not on patients" },
    "Synthetic",
  );
}

/** A reader's decision takes the place of "succeeded". */
const state = ({ status, review }) => (review && review.status !== "open" ? review.status : status);

export function statusText(job) {
  if (job.status === "queued" && job.position) return `Queued, #${job.position} in line`;
  if (job.status === "running")
    return `${STAGES[job.stage] ?? "Starting"} ${percent(job.progress)}`;
  return needsSeries(job) ? "Choose a series" : title(state(job));
}

export function statusLabel(job) {
  return html(
    "span",
    { class: `status ${needsSeries(job) ? "attention" : state(job)}` },
    statusText(job),
  );
}
