// A carotid's narrowest and reference sections, each with the calipers that measured it.

import { html, svg } from "../dom.js";
import { tenths } from "../format.js";

export function sectionFigure({ title, diameter_mm, picture, calipers_mm, width_mm }) {
  const [[x1, y1], [x2, y2]] = calipers_mm;
  const caption = `${title} section, ${tenths(diameter_mm)} mm`;
  return html(
    "figure",
    {},
    svg(
      "svg",
      { viewBox: `0 0 ${width_mm} ${width_mm}`, role: "img", "aria-label": caption },
      svg("image", { href: picture, width: width_mm, height: width_mm }),
      svg("line", { x1, y1, x2, y2 }),
      calipers_mm.map(([cx, cy]) => svg("circle", { cx, cy, r: 0.16 })),
    ),
    html("figcaption", {}, caption),
  );
}
