// Turns drags over the slices into strokes, and shows the brush's outline.

import { html } from "../dom.js";
import { swept } from "./brush.js";

/** `brushNow` gives the brush, or null while the pointer is the viewer's. */
export function paintWithPointer(stage, scene, brushNow, onStroke) {
  const outline = html("i", { class: "brush", hidden: true });
  let stroke = null;

  function paintTo({ voxel, through }) {
    const { grid } = scene;
    const { brush, last, changes } = stroke;
    if (through !== stroke.through) return (stroke.last = null);
    const from = last?.[through] === voxel[through] ? last : voxel;
    const changed = [];
    for (const each of swept(grid, from, voxel, brush.diameter, brush.isBall ? null : through)) {
      const label = grid.label(each);
      if (label === brush.label || scene.isHidden(label) || !brush.takes(grid.value(each)))
        continue;
      changes.push({ index: grid.toScan(each), from: label, to: brush.label });
      changed.push([each, brush.label]);
    }
    scene.relabel(changed);
    stroke.last = voxel;
  }
  function onDown(event) {
    const [brush, at] = [brushNow(), scene.voxelAt(event)];
    if (!brush || !at || event.button !== 0 || event.altKey || stroke) return;
    if (scene.isHidden(brush.label)) return;
    event.preventDefault(); // so that NiiVue gets no mouse events, and leaves the crosshair
    event.target.focus();
    stage.setPointerCapture(event.pointerId);
    stroke = { brush, through: at.through, changes: [] };
    paintTo(at);
  }
  function onMove(event) {
    const brush = stroke?.brush ?? brushNow();
    const at = brush && scene.voxelAt(event);
    outline.hidden = !at;
    if (!at) return stroke && (stroke.last = null);
    const { left, top } = stage.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    outline.style.cssText = `left: ${x}px; top: ${y}px; width: ${brush.diameter * at.pixelsPerMm}px`;
    if (stroke) paintTo(at);
  }
  function onUp() {
    if (stroke) onStroke(stroke.changes);
    stroke = null;
  }

  stage.append(outline);
  stage.addEventListener("pointerdown", onDown, true);
  stage.addEventListener("pointermove", onMove);
  stage.addEventListener("lostpointercapture", onUp);
  stage.addEventListener("pointerleave", () => (outline.hidden = true));
  for (const type of ["touchstart", "touchmove", "touchend"])
    stage.addEventListener(type, (event) => brushNow() && event.stopPropagation(), true);
}
