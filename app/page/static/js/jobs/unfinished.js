// A job that ended without a result, and the ways to run its upload again without sending it again.

import { fetchJson } from "../api.js";
import { button, html } from "../dom.js";
import { count, fixed } from "../format.js";
import { modelSelect } from "../models.js";
import { patiently } from "../poll.js";
import { erase, jobUrl } from "./parts.js";

/** A job for each of `choices` takes this one's place, so that deleting them erases the scan. */
async function replace(job, choices) {
  const made = [];
  for (const choice of choices) {
    const body = new URLSearchParams(choice);
    made.push(await fetchJson(`jobs/${job.id}/retry`, { method: "POST", body }));
  }
  await erase(job);
  location.replace(made.length === 1 ? jobUrl(made[0]) : "#/?sort=newest");
}

export function seriesChoice(job) {
  const all = job.error.series;
  const severalPatients = all.some(({ patient }) => patient);
  const ticked = new Set();
  const segment = (chosen) =>
    replace(
      job,
      [...chosen].map(({ choose }) => ({ series: choose })),
    );
  const several = button("", () => segment(ticked), { class: "primary", hidden: true });
  function tick(series, on) {
    ticked[on ? "add" : "delete"](series);
    several.hidden = !ticked.size;
    several.textContent = `Segment ${ticked.size} series`;
    for (const one of singles) one.disabled = ticked.size > 0;
  }
  const singles = all.map((series) => button("Segment", () => segment([series])));
  const row = (series, index) =>
    html(
      "tr",
      {},
      html(
        "td",
        {},
        html("input", {
          type: "checkbox",
          "aria-label": `Select series ${series.choose}`,
          onchange: ({ target }) => tick(series, target.checked),
        }),
      ),
      severalPatients &&
        html(
          "td",
          {},
          `${series.patient ?? "–"}`,
          html("small", { class: "muted" }, html("bdi", {}, series.folder)),
        ),
      html("td", {}, `${series.number ?? "–"}`),
      html("th", { scope: "row" }, html("bdi", {}, series.description || "No description")),
      html("td", {}, `${series.slices}`),
      html("td", {}, series.thickness_mm ? `${fixed(series.thickness_mm, 2)} mm` : "–"),
      html("td", {}, singles[index]),
    );
  const columns = [
    "",
    severalPatients && "Patient",
    "Series",
    "Description",
    "Slices",
    "Thickness",
  ];
  const head = [...columns, ""].map((name) => name !== false && html("th", { scope: "col" }, name));
  const patients = count(new Set(all.map(({ patient }) => patient)).size, "patient");
  return html(
    "section",
    { class: "card state wide" },
    html("h2", {}, "Which series?"),
    html("p", { class: "muted" }, "Pick one, or tick several. Nothing is sent again."),
    severalPatients && html("p", { class: "notice" }, `These series are of ${patients}.`),
    html(
      "table",
      { class: "series" },
      html("thead", {}, html("tr", {}, head)),
      html("tbody", {}, all.map(row)),
    ),
    several,
  );
}

export async function failure(job, signal) {
  const { models } = await patiently("models", signal);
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
      button("Run again", () => replace(job, [{ model: select.value }])),
    ),
  );
}
