// A finished job: the viewer, and beside it the warnings, measurements and downloads.

import { html, show } from "../dom.js";
import { count, fixed, millilitres, title } from "../format.js";
import { showViewer } from "../viewer/viewer.js";
import { carotidSections, firstPlace, showSections } from "./carotid.js";
import { downloads } from "./downloads.js";
import { section, table } from "./table.js";

function volumes({ volumes_ml, volume_ranges_ml }) {
  const rows = Object.entries(volumes_ml).map(([name, volume]) => [
    title(name),
    millilitres(volume),
    volume_ranges_ml[name]?.map(millilitres).join(" – "),
  ]);
  return section(
    "Volumes in the whole scan",
    table(["", "mL", "Low – high"], rows),
    html(
      "small",
      { class: "muted" },
      "The range spans doubtful voxels. It is not a confidence interval.",
    ),
  );
}

function details({ model, scan, seconds }) {
  const total = Object.values(seconds).reduce((sum, stage) => sum + stage, 0);
  const rows = [
    scan.series && [
      "Series",
      [`${scan.series.number ?? ""} `, html("bdi", {}, scan.series.description)],
    ],
    ["Size", `${scan.shape_xyz.join(" × ")} voxels`],
    ["Voxel", `${scan.spacing_xyz_mm.map((side) => fixed(side, 2)).join(" × ")} mm`],
    [
      "Model",
      html(
        "span",
        { title: `SHA-256 ${model.sha256}` },
        `${model.name} (${model.sha256.slice(0, 8)})`,
      ),
    ],
    ["Time", `${fixed(total, 1)} s`],
  ];
  return section("Details", table(null, rows.filter(Boolean)));
}

function warnings(sentences) {
  return html(
    "ul",
    { class: "notice warnings", "aria-label": count(sentences.length, "warning") },
    sentences.map((sentence) => html("li", {}, sentence)),
  );
}

export async function showResult(body, job, signal) {
  const report = job.result;
  const viewer = html("section", { class: "viewer", "aria-label": "Viewer" });
  const opening = showViewer(viewer, job, signal);
  const goTo = async (lps) => (await opening)?.goTo(lps);
  const panel = html(
    "aside",
    { "aria-label": "Result" },
    warnings(report.warnings),
    report.carotid && (await carotidSections(report.carotid, goTo, signal)),
    volumes(report),
    downloads(job),
    details(report),
  );
  show(body, html("div", { class: "result" }, viewer, panel));
  await goTo(report.carotid && firstPlace(report.carotid));
  await showSections(panel, job, signal);
}
