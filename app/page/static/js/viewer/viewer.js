// The viewer of one result: its canvas, the marks over it, and the bars around it.

import { fetchJson } from "../api.js";
import { html, show, strip } from "../dom.js";
import { fixed, title } from "../format.js";
import { displayControls, overlayControls, windowsFor } from "./controls.js";
import { showMarks, updateMarks } from "./marks.js";
import { navigate, PLANES, tilesFor } from "./planes.js";
import { openScene } from "./scene.js";
import { previewOf } from "./volumes.js";

const AIR_BELOW_HU = -500; // tells a CT from an MR in files that do not say
const LAYOUTS = {
  all: "All",
  ...Object.fromEntries(Object.entries(PLANES).map(([plane, { name }]) => [plane, name])),
};

function positionText([x, y, z]) {
  const along = (mm, positive, negative) =>
    `${mm < 0 ? negative : positive} ${fixed(Math.abs(mm), 1)}`;
  return `${along(x, "L", "R")}  ${along(y, "P", "A")}  ${along(z, "S", "I")} mm`;
}

/** Fills `element`; resolves to null where the scan cannot be shown. `onPlace` gets the crosshair. */
export async function showViewer(element, review, onPlace, signal) {
  const { carotid, model, scan } = review.job.result;
  const isCt = scan.modality
    ? scan.modality === "CT"
    : Boolean(carotid) || scan.value_range[0] <= AIR_BELOW_HU;
  const windows = windowsFor(isCt, scan.value_range);
  const canvas = html("canvas", {
    role: "application",
    "aria-label": "Scan. Arrow keys move the crosshair; Page Up and Page Down change slice.",
  });
  const marks = html("div", { class: "marks", "aria-hidden": "true" });
  const message = html("p", { class: "message", role: "status" }, "Opening the scan…");
  const stage = html("div", { class: "stage" }, canvas, marks, message);
  const [top, bottom] = [html("div", { class: "bar" }), html("div", { class: "bar" })];
  const readout = html("output", { class: "muted end", "aria-label": "Crosshair" });
  show(element, top, stage, bottom);

  function onMove({ lps, value, label }) {
    const intensity = isCt ? `${fixed(value, 0)} HU` : `${Number(value.toPrecision(4))}`;
    show(
      readout,
      [title(model.labels[label] ?? ""), intensity, positionText(lps)].filter(Boolean).join(" · "),
    );
    onPlace(lps);
  }
  const onDrawn = (state) => updateMarks(marks, state);
  let scene, palette;
  try {
    palette = await fetchJson("static/palette.json", { signal });
    scene = await openScene(canvas, previewOf(review, signal), {
      window: windows[0].range,
      palette,
      onMove,
      onDrawn,
      signal,
    });
  } catch (error) {
    show(message, `The viewer could not open. ${error.message}`);
    return null;
  }

  let layout;
  function setLayout(chosen) {
    layout = chosen;
    scene.setLayout(tilesFor(layout));
    showMarks(marks, tilesFor(layout));
  }
  // Stopped on their way down, since NiiVue's own keys would change views behind these controls.
  for (const type of ["keydown", "keyup"])
    stage.addEventListener(type, (event) => event.stopPropagation(), true);
  stage.addEventListener("keydown", (event) => navigate(event, scene, layout), true);
  setLayout("all");
  show(top, strip("View", LAYOUTS, layout, setLayout), displayControls(scene, windows));
  show(bottom, overlayControls(scene, model.labels, palette), readout);
  const voxels = (shape) => shape.reduce((product, side) => product * side);
  const showsWhole = () => voxels(scene.grid.shape) === voxels(scan.shape_xyz);
  const extent = html("small", { class: "muted end" });
  function sayExtent(isBlock) {
    extent.title = `The viewer shows ${scene.grid.shape.join(" × ")} voxels. Measurements and downloads use the whole scan.`;
    show(extent, !showsWhole() && (isBlock ? "A block at full resolution" : "Reduced preview"));
  }
  top.append(extent);
  sayExtent(false);
  message.hidden = true;
  canvas.addEventListener("webglcontextlost", () => {
    show(message, "The browser closed the viewer. Reload the page to open it again.");
    message.hidden = false;
  });
  return {
    scene,
    stage,
    bar: top,
    unit: isCt ? "HU" : "",
    showsWhole,
    async load(source, lps) {
      await scene.load(source, lps);
      sayExtent(Boolean(source.start));
    },
  };
}
