// A job that ended without a result, and the ways to run its upload again without sending it again.

import { fetchJson } from "../api.js";
import { button, html } from "../dom.js";
import { fixed } from "../format.js";
import { modelSelect } from "../models.js";
import { jobUrl } from "./parts.js";

async function retry(job, changes) {
  location.assign(
    jobUrl(
      await fetchJson(`jobs/${job.id}/retry`, {
        method: "POST",
        body: new URLSearchParams(changes),
      }),
    ),
  );
}

export function seriesChoice(job) {
  const row = (series) =>
    html(
      "tr",
      {},
      html("td", {}, `${series.number ?? "–"}`),
      html("th", { scope: "row" }, html("bdi", {}, series.description || "No description")),
      html("td", {}, `${series.slices}`),
      html("td", {}, series.thickness_mm ? `${fixed(series.thickness_mm, 2)} mm` : "–"),
      html(
        "td",
        {},
        button("Segment", () => retry(job, { series: series.choose })),
      ),
    );
  const head = ["Series", "Description", "Slices", "Thickness", ""].map((name) =>
    html("th", { scope: "col" }, name),
  );
  return html(
    "section",
    { class: "card state wide" },
    html("h2", {}, "Which series?"),
    html("p", { class: "muted" }, "This upload holds several. Pick one: nothing is sent again."),
    html(
      "table",
      { class: "series" },
      html("thead", {}, html("tr", {}, head)),
      html("tbody", {}, job.error.series.map(row)),
    ),
  );
}

export async function failure(job, signal) {
  const { models } = await fetchJson("models", { signal });
  const select = modelSelect(models, [job.model]);
  const failed = job.status === "failed";
  return html(
    "section",
    { class: "card state" },
    html("h2", {}, failed ? "This scan was not segmented" : "This job was cancelled"),
    failed && html("p", { class: "notice error", role: "alert" }, job.error.message),
    html(
      "div",
      { class: "line again" },
      html("label", {}, "Model", select),
      button("Run again", () => retry(job, { model: select.value })),
    ),
  );
}
