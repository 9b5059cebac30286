// The choice of tool, and the brush's label, size and range of values.

import { html, show, strip } from "../dom.js";
import { tenths, title } from "../format.js";

const TOOLS = { move: "Move", paint: "Paint", erase: "Erase" };
const HIGHEST_LABEL = 255; // that the viewer can show

export function brushControls(labels, unit, onTool) {
  const chosen = { tool: "paint" };
  const tools = strip("Tool", TOOLS, chosen.tool, (tool) => onTool((chosen.tool = tool)));
  const label = html(
    "select",
    { "aria-label": "Label", onchange: () => label.blur() },
    Object.entries(labels)
      .filter(([value]) => value <= HIGHEST_LABEL)
      .map(([value, name]) => html("option", { value }, title(name))),
  );
  const shownSize = html("span", { class: "muted size" }, "2.0 mm");
  const size = html("input", {
    type: "range",
    "aria-label": "Brush size",
    ...{ min: 0.5, max: 15, step: 0.5, value: 2 },
    oninput: () => show(shownSize, `${tenths(size.valueAsNumber)} mm`),
  });
  const ball = html("input", { type: "checkbox" });
  const [low, high] = ["Lowest", "Highest"].map((end) =>
    html("input", {
      type: "number",
      step: "any",
      placeholder: "any",
      "aria-label": `${end} value`,
    }),
  );
  const [move, paint, erase] = tools.querySelectorAll("input");
  return {
    keys: { m: move, p: paint, e: erase },
    elements: [
      tools,
      label,
      html("label", {}, size, shownSize),
      html("label", { title: "Also paint the neighbouring slices" }, ball, "Ball"),
      html("label", { title: "The brush leaves other values alone" }, low, "to", high, unit),
    ],
    brush: () => ({
      isOn: chosen.tool !== "move",
      label: chosen.tool === "erase" ? 0 : Number(label.value),
      diameter: size.valueAsNumber,
      isBall: ball.checked,
      // An empty field is NaN, which no value lies beyond.
      takes: (value) => !(value < low.valueAsNumber || value > high.valueAsNumber),
    }),
  };
}
