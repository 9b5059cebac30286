// The per-side measurements of a carotid report.

import { fetchJson } from "../api.js";
import { button, html, show } from "../dom.js";
import { fixed, millilitres, tenths } from "../format.js";
import { overruling } from "../review/overrides.js";
import { sectionFigure } from "./sections.js";
import { sidesOf } from "./sides.js";
import { sideSummary } from "./summary.js";
import { section, table } from "./table.js";

// A plaque's position is its centroid, which for one that wraps the vessel lies in the lumen.
const PLAQUE = 2;

/** One group of rows, as the service lists them under /measurements. */
function comparison(rows, found) {
  const reasons = [];
  function cell(side, field, digits) {
    if (side[field] !== null) return fixed(side[field], digits);
    const reason = side.null_reasons[field];
    if (!reasons.includes(reason)) reasons.push(reason);
    return html(
      "span",
      { class: "muted", title: reason },
      "n/a",
      html("sup", {}, `${reasons.indexOf(reason) + 1}`),
    );
  }
  const body = rows.map(([field, { title, unit, digits }]) => [
    unit ? `${title}, ${unit}` : title,
    ...found.map(({ side }) => cell(side, field, digits)),
  ]);
  return [
    table(["", ...found.map(({ name }) => name)], body),
    reasons.length > 0 &&
      html(
        "ol",
        { class: "muted notes" },
        reasons.map((reason) => html("li", {}, reason)),
      ),
  ];
}

function measurements(carotid, found, fields) {
  // A report of earlier definitions has neither a value nor a reason for what was added since.
  const rows = Object.entries(fields).filter(([field]) =>
    found.every(({ side }) => side[field] !== null || side.null_reasons[field]),
  );
  const [[, leading], ...further] = Map.groupBy(rows, ([, { group }]) => group);
  return section(
    "Measurements",
    comparison(leading, found),
    further.map(([group, its]) =>
      html("details", {}, html("summary", {}, group), comparison(its, found)),
    ),
    html("small", { class: "muted" }, `Definitions of version ${carotid.definitions}`),
  );
}

function plaques(found, goTo) {
  const rows = found.flatMap(({ name, side }) =>
    side.plaques.map((plaque, index) => [
      button(`${name} ${index + 1}`, () => goTo(plaque.position_lps_mm, PLAQUE), {
        class: "link",
        title: "Show in the viewer",
      }),
      plaque.segment?.toUpperCase() ?? "n/a",
      millilitres(plaque.volume_ml),
      tenths(plaque.length_mm),
      plaque.max_thickness_mm === null ? "n/a" : tenths(plaque.max_thickness_mm),
    ]),
  );
  return (
    rows.length > 0 &&
    section("Plaques", table(["", "On", "mL", "Length, mm", "Thickness, mm"], rows))
  );
}

/** `fields` are those that the service lists under /measurements. */
export function carotidSections(review, fields, crosshair) {
  const { carotid } = review.job.result;
  const sides = sidesOf(carotid);
  const found = sides.filter(({ side }) => side);
  return [
    sides.map((each) => sideSummary(each, crosshair, overruling(review, each.key, crosshair))),
    found.length > 0 && measurements(carotid, found, fields),
    plaques(found, crosshair.goTo),
  ];
}

/** Fills the places that the summaries in `panel` keep for their sections. */
export async function showSections(panel, review, signal) {
  const places = panel.querySelectorAll(".sections");
  if (places.length === 0) return;
  const sections = await fetchJson(review.url("preview_sections"), { signal });
  for (const place of places) show(place, sections[place.dataset.side].map(sectionFigure));
}

/** Where a reader would look first. A side without a figure may well be occluded, so it leads. */
export function firstPlace(carotid) {
  const severity = (side) => side.stenosis_nascet_percent ?? 101;
  const placeOn = (side) =>
    side.min_lumen_position_lps_mm ??
    side.bifurcation_lps_mm ??
    side.profile.position_lps_mm[side.profile.position_lps_mm.length >> 1];
  const candidates = sidesOf(carotid)
    .map(({ side }) => side)
    .filter((side) => side && placeOn(side));
  return candidates.sort((a, b) => severity(b) - severity(a)).map(placeOn)[0];
}
