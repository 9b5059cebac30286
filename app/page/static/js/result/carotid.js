// The per-side measurements of a carotid report.

import { button, html } from "../dom.js";
import { millilitres, tenths } from "../format.js";
import { sidesOf } from "./sides.js";
import { sideSummary } from "./summary.js";
import { section, table } from "./table.js";

function comparison(carotid, found) {
  const near = `within ${carotid.near_bifurcation_mm} mm of the bifurcation`;
  const rows = [
    ["min_lumen_diameter_mm", "Minimum diameter, mm", tenths],
    ["min_lumen_area_mm2", "Minimum area, mm²", tenths],
    ["reference_diameter_mm", "Distal ICA diameter, mm", tenths],
    ["lumen_volume_ml", "Lumen, mL", millilitres],
    ["lumen_volume_near_bifurcation_ml", near, millilitres, "part"],
    ["plaque_volume_ml", "Plaque, mL", millilitres],
    ["plaque_volume_near_bifurcation_ml", near, millilitres, "part"],
    [
      "calcified_volume_ml",
      `calcified, over ${carotid.calcified_above_hu} HU`,
      millilitres,
      "part",
    ],
    [
      "low_attenuation_volume_ml",
      `low attenuation, under ${carotid.low_attenuation_below_hu} HU`,
      millilitres,
      "part",
    ],
    ["max_plaque_thickness_mm", "Maximum plaque thickness, mm", tenths],
  ];
  const reasons = [];
  function cell(side, field, format) {
    if (side[field] !== null) return format(side[field]);
    const reason = side.null_reasons[field];
    if (!reasons.includes(reason)) reasons.push(reason);
    return html(
      "span",
      { class: "muted", title: reason },
      "n/a",
      html("sup", {}, `${reasons.indexOf(reason) + 1}`),
    );
  }
  const body = rows.map(([field, label, format, kind]) => [
    html("span", { class: kind }, label),
    ...found.map(({ side }) => cell(side, field, format)),
  ]);
  return section(
    "Measurements",
    table(["", ...found.map(({ name }) => name)], body),
    reasons.length > 0 &&
      html(
        "ol",
        { class: "muted notes" },
        reasons.map((reason) => html("li", {}, reason)),
      ),
  );
}

function plaques(found, goTo) {
  const rows = found.flatMap(({ name, side }) =>
    side.plaques.map((plaque, index) => [
      button(`${name} ${index + 1}`, () => goTo(plaque.position_lps_mm), {
        class: "link",
        title: "Show in the viewer",
      }),
      millilitres(plaque.volume_ml),
      tenths(plaque.length_mm),
      plaque.max_thickness_mm === null ? "n/a" : tenths(plaque.max_thickness_mm),
    ]),
  );
  return (
    rows.length > 0 &&
    section("Plaques", table(["", "Volume, mL", "Length, mm", "Thickness, mm"], rows))
  );
}

export function carotidSections(carotid, goTo) {
  const sides = sidesOf(carotid);
  const found = sides.filter(({ side }) => side);
  return [
    sides.map((each) => sideSummary(each, goTo)),
    found.length > 0 && comparison(carotid, found),
    plaques(found, goTo),
  ];
}

/** Where a reader would look first: the narrowest lumen of the more stenosed side. */
export function firstPlace(carotid) {
  const severity = (side) =>
    side.possible_near_occlusion ? 100 : (side.stenosis_nascet_percent ?? -1);
  const candidates = sidesOf(carotid)
    .map(({ side }) => side)
    .filter((side) => side?.min_lumen_position_lps_mm);
  return candidates.sort((a, b) => severity(b) - severity(a))[0]?.min_lumen_position_lps_mm;
}
