// One carotid at a glance: its stenosis, its sections, its profile and the places that matter on it.

import { button, html } from "../dom.js";
import { tenths, title } from "../format.js";
import { profileChart } from "./profile.js";
import { stenosisText } from "./sides.js";

export function sideSummary({ key, name, side, reason }, crosshair, overruling) {
  const place = (kind, label, position) =>
    position &&
    button(label, () => crosshair.goTo(position), {
      class: `quiet place ${kind}`,
      title: "Show in the viewer",
    });
  const measured = side?.stenosis_nascet_percent != null;
  const grade = side?.stenosis_grade === "none" ? "no stenosis" : side?.stenosis_grade;
  const why = side ? side.null_reasons.stenosis_nascet_percent : reason;
  return html(
    "section",
    { class: "side", "aria-label": `${name} carotid` },
    html(
      "div",
      { class: "line" },
      html("h2", {}, `${name} carotid`),
      measured && grade !== "occluded" && html("span", { class: "muted end" }, `NASCET, ${grade}`),
      html(
        "strong",
        { class: measured ? `stenosis ${side.stenosis_grade}` : "caution end" },
        title(stenosisText(side)),
      ),
    ),
    why && html("p", { class: "muted" }, why),
    side?.min_lumen_calipers_lps_mm && html("div", { class: "sections", "data-side": key }),
    side?.profile.distance_mm.length > 1 && profileChart(name, side, crosshair, overruling.place),
    side &&
      html(
        "div",
        { class: "line places" },
        place(
          "minimum",
          `Narrowest ${tenths(side.min_lumen_diameter_mm ?? 0)} mm`,
          side.min_lumen_position_lps_mm,
        ),
        place(
          "reference",
          `Reference ${tenths(side.reference_diameter_mm ?? 0)} mm`,
          side.reference_position_lps_mm,
        ),
        place("fork", "Bifurcation", side.bifurcation_lps_mm),
      ),
    overruling.elements,
  );
}
