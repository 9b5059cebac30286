// A finished job: the viewer, and beside it the review, warnings, measurements and downloads.

import { alertUser, html, redraw, show } from "../dom.js";
import { addEditor } from "../editor/editor.js";
import { count, fixed, millilitres, title } from "../format.js";
import { guardLeaving } from "../leaving.js";
import { patiently } from "../poll.js";
import { Review } from "../review/changes.js";
import { decisionSection } from "../review/decision.js";
import { nextOpen } from "../review/next.js";
import { showViewer } from "../viewer/viewer.js";
import { fetchEarly } from "../viewer/volumes.js";
import { carotidSections, firstPlace, showSections } from "./carotid.js";
import { Crosshair } from "./crosshair.js";
import { downloads } from "./downloads.js";
import { section, table } from "./table.js";

function volumes({ volumes_ml, volume_ranges_ml }) {
  const hasRanges = Object.keys(volume_ranges_ml).length > 0;
  const rows = Object.entries(volumes_ml).map(([name, volume]) => [
    title(name),
    millilitres(volume),
    volume_ranges_ml[name]?.map(millilitres).join(" – "),
  ]);
  return section(
    "Volumes in the whole scan",
    table(["", "mL", hasRanges && "Low – high"], rows),
    hasRanges &&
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

/** The viewer with its editor, or null without WebGL. */
async function openViewer(element, review, onPlace, signal) {
  const viewer = await showViewer(element, review, onPlace, signal);
  const { carotid } = review.job.result;
  viewer?.scene.goTo(carotid && firstPlace(carotid));
  return viewer && addEditor(viewer, review, signal);
}

export async function showResult(body, job, signal) {
  const review = new Review(job);
  const viewer = html("section", { class: "viewer", "aria-label": "Viewer" });
  const figures = html("div");
  const crosshair = new Crosshair(async (lps, label) => {
    const opened = await opening;
    return opened ? opened.goTo(lps, label) : crosshair.movedTo(lps);
  });
  const opening = openViewer(viewer, review, (lps) => crosshair.movedTo(lps), signal);
  const fields = job.result.carotid && (await patiently("measurements", signal));
  let editor = null;
  const isUnsaved = () => Boolean(editor?.isUnsaved());

  function showFigures() {
    const { result: report } = review.job;
    crosshair.forgetFollowers();
    redraw(
      figures,
      warnings(report.warnings),
      report.carotid && carotidSections(review, fields, crosshair),
      volumes(report),
      downloads(review),
      details(report),
    );
  }
  showFigures();
  const decision = decisionSection(review, isUnsaved, signal);
  const panel = html("aside", { "aria-label": "Result" }, decision, figures);
  show(body, html("div", { class: "result" }, viewer, panel));
  guardLeaving(isUnsaved, signal);
  review.addEventListener("change", ({ detail }) => {
    if (!detail.revised) return;
    showFigures();
    showSections(figures, review, signal).catch(
      (error) => signal.aborted || alertUser(error.message),
    );
  });
  editor = await opening;
  await showSections(figures, review, signal);
  const next = editor && (await nextOpen(job, signal));
  if (next) fetchEarly(new Review(next));
}
