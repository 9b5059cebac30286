// Every file of a result, saved under the scan's name.

import { download } from "../api.js";
import { button, html } from "../dom.js";
import { stem } from "../format.js";
import { section } from "./table.js";

// The name in the job's links, what it is called here, and how its file name ends.
const FILES = [
  ["mask", "Mask", "mask.nii.gz"],
  ["predicted_mask", "The model's mask", "predicted_mask.nii.gz"],
  ["report_html", "Printable report", "report.html"],
  ["report", "Measurements", "report.json"],
  ["uncertainty", "Uncertainty map", "uncertainty.nii.gz"],
  ["seg_nrrd", "For 3D Slicer", "mask.seg.nrrd"],
  ["stl", "Surfaces, STL", "surfaces.zip"],
  ["centreline", "Centrelines", "centreline.mrk.json"],
  ["dicom_seg", "DICOM SEG", "seg.dcm"],
  ["dicom_sr", "DICOM SR", "sr.dcm"],
];

export function downloads(review) {
  const { job } = review;
  const { revision } = job.review;
  const series = job.series ?? job.result.scan.series?.number;
  const prefix = [
    stem(job.name),
    series != null && `series-${series}`,
    revision > 0 && `revision-${revision}`,
    job.synthetic && "synthetic",
  ]
    .filter(Boolean)
    .join("_");
  const has = (name) => job.links[name] && (revision > 0 || name !== "predicted_mask");
  const buttons = FILES.filter(([name]) => has(name)).map(([name, label, ending]) =>
    button([label, html("small", { class: "muted" }, ending)], () =>
      download(review.url(name), `${prefix}_${ending}`),
    ),
  );
  return section("Downloads", html("div", { class: "downloads" }, buttons));
}
