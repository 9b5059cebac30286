// Correcting the mask in the viewer, on the scan's own voxels.

import { alertUser, button, html } from "../dom.js";
import { shortcuts } from "../keys.js";
import { blockAround, indexAt, previewOf } from "../viewer/volumes.js";
import { paintWithPointer } from "./pointer.js";
import { Strokes } from "./strokes.js";
import { brushControls } from "./tools.js";

/** Adds its controls to `viewer`, whose volumes it chooses from then on. */
export function addEditor(viewer, review, signal) {
  const { scene, stage } = viewer;
  const { model, scan } = review.job.result;
  const previewIsWhole = viewer.showsWhole();
  const strokes = new Strokes();
  const controls = brushControls(model.labels, viewer.unit, update);
  let isEditing = false;
  let busy = 0;

  /** No stroke may fall between a mask that is on its way and the one on show. */
  async function holding(action) {
    busy++;
    update();
    try {
      await action();
    } finally {
      busy--;
      update();
    }
  }
  function draw(pairs) {
    const turned = pairs.map(([index, label]) => [scene.grid.fromScan(index), label]);
    scene.relabel(turned.filter(([voxel]) => scene.grid.holds(voxel)));
    scene.refreshSurface();
    update();
  }
  const load = (asBlock, lps = scene.position()) =>
    holding(async () => {
      const source = asBlock ? blockAround(review, lps, signal) : previewOf(review, signal);
      await viewer.load(source, lps);
      if (strokes.canUndo) draw(strokes.all());
    });
  async function setEditing(on) {
    if (!on && strokes.canUndo && !confirm("Discard your unsaved edits?")) return;
    while (!on && strokes.canUndo) draw(strokes.undo());
    strokes.clear();
    if (!previewIsWhole) await load(on);
    isEditing = on;
    update();
  }
  async function save() {
    const { count } = strokes; // one that is under way ends after this
    await review.paint(strokes.all().map(([index, label]) => [...index, label]));
    strokes.clear(count);
  }
  function update() {
    [start.hidden, bar.hidden] = [isEditing, !isEditing];
    undo.disabled = keep.disabled = busy > 0 || !strokes.canUndo;
    redo.disabled = busy > 0 || !strokes.canRedo;
    done.disabled = here.disabled = busy > 0;
    stage.classList.toggle("painting", Boolean(brushNow()));
  }
  const brushNow = () => (isEditing && !busy && controls.brush().isOn ? controls.brush() : null);

  const start = button("Correct the mask", () => setEditing(true), { "aria-keyshortcuts": "C" });
  const undo = button("Undo", () => draw(strokes.undo()), { repeats: true });
  const redo = button("Redo", () => draw(strokes.redo()), { repeats: true });
  const keep = button("Save", () => holding(save), { class: "primary" });
  const done = button("Close", () => setEditing(false));
  const here = button("Centre here", () => load(true), {
    hidden: previewIsWhole,
    title: "Show the scan's own voxels around the crosshair",
  });
  const bar = html(
    "div",
    { class: "bar editing", role: "toolbar", "aria-label": "Correct the mask" },
    controls.elements,
    html("span", { class: "line end" }, here, undo, redo, keep, done),
  );
  viewer.bar.append(start);
  stage.before(bar);
  update();
  paintWithPointer(stage, scene, brushNow, (changes) => {
    strokes.add(changes);
    draw([]);
  });
  const commands = { "Ctrl+z": undo, "Ctrl+Shift+z": redo, "Ctrl+y": redo, "Ctrl+s": keep };
  shortcuts({ c: start, ...controls.keys, ...commands }, signal);
  review.addEventListener("change", async ({ detail }) => {
    try {
      if (detail.stale) await load(isEditing && !previewIsWhole);
    } catch (error) {
      if (!signal.aborted) alertUser(`The viewer shows an earlier mask. ${error.message}`);
    }
  });

  return {
    isUnsaved: () => strokes.canUndo,
    /** The block follows to a place that lies outside it. */
    async goTo(lps, label) {
      const isBlock = isEditing && !previewIsWhole;
      if (isBlock && !scene.grid.holds(scene.grid.fromScan(indexAt(scan, lps)))) {
        if (busy) return;
        await load(true, lps);
      }
      scene.goTo(lps, label);
    },
  };
}
