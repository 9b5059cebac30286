// What is written over the canvas: each view's name, the patient's directions and the crosshair.

import { html, show } from "../dom.js";
import { PLANES } from "./planes.js";

// The left and right edges of the 3D view, for each quarter turn from behind the patient.
const EDGES_3D = ["LR", "AP", "RL", "PA"];

const letters = (edges) => [...edges].map((edge) => html("b", {}, edge));

export function showMarks(marks, tiles) {
  const tile = ({ plane }) =>
    html(
      "div",
      { "data-plane": plane },
      html("span", {}, PLANES[plane].name),
      html("i", { class: "crosshair", hidden: true }),
      html("p", {}, letters(PLANES[plane].edges)),
    );
  show(marks, tiles.map(tile));
}

export function updateMarks(marks, { crosshairs, azimuth }) {
  marks.querySelectorAll(".crosshair").forEach((crosshair, index) => {
    const at = crosshairs[index];
    crosshair.hidden = !at;
    if (at) crosshair.style.cssText = `--x: ${100 * at[0]}%; --y: ${100 * at[1]}%`;
  });
  const edges = marks.querySelector("[data-plane='3d'] p");
  if (edges) show(edges, letters(EDGES_3D.at(Math.round(azimuth / 90) % 4)));
}
