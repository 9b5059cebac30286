// The scan, its overlays and the crosshair: everything the controls can change.

import { gridOf } from "./grid.js";
import { createView, readVolume } from "./niivue.js";

const SLICE_TYPES = { axial: 0, coronal: 1, sagittal: 2, "3d": 4 };

// The scan's alpha counts only in 3D, where a clear scan leaves the mask in view.
const CLEAR_GREY = { name: "clear", I: [0, 255], R: [0, 255], G: [0, 255], B: [0, 255], A: [0, 0] };
const UNCERTAINTY = {
  name: "doubt",
  I: [0, 1, 128, 255],
  R: [70, 70, 0, 230],
  G: [90, 90, 220, 255],
  B: [255, 255, 255, 255],
  A: [0, 255, 255, 255],
};

// NiiVue's world is RAS and the report's is LPS: the same flip goes either way.
const flip = ([x, y, z]) => [-x, -y, z];

/** A labelled voxel half way through the mask, or the volume's centre if there is none. */
function labelledVoxel(labels, [, width, height, depth]) {
  const middle = (labels.findIndex(Boolean) + labels.findLastIndex(Boolean)) >> 1;
  if (middle < 0) return [width >> 1, height >> 1, depth >> 1];
  const index = middle + labels.subarray(middle).findIndex(Boolean);
  return [index % width, Math.floor(index / width) % height, Math.floor(index / width / height)];
}

/**
 * A `source` gives "scan", "mask" and "uncertainty" as gzipped NIfTI on one grid.
 * `onMove` gets { lps, value, label }, and `onDrawn` gets { crosshairs, azimuth }.
 */
export async function openScene(canvas, source, { window, palette, onMove, onDrawn, signal }) {
  const read = async (from, name, colours) => readVolume(await from.fetch(name), colours);
  const readBoth = (from) => Promise.all([read(from, "scan", CLEAR_GREY), read(from, "mask")]);
  const [first, view] = await Promise.all([readBoth(source), createView(canvas, signal)]);
  signal.throwIfAborted();
  const headroom = (first[0].robust_max - first[0].robust_min) / 4;
  const typical = [first[0].robust_min - headroom, first[0].robust_max + headroom];
  let [range, hidden, wantsUncertainty, loads] = [window, new Set(), false, 0];
  let scan, grid, uncertainty;

  function setVolumes([image, mask]) {
    [scan, uncertainty] = [image, null];
    [scan.cal_min, scan.cal_max] = range ?? typical;
    view.volumes = [];
    view.addVolume(scan);
    // As a drawing, the mask keeps hard voxel edges on the slices and gets a lit surface in 3D.
    view.loadDrawing(mask);
    grid = gridOf(scan, view.drawBitmap, source.start);
    if (hidden.size) drawLabels();
  }
  function drawLabels() {
    const shown = Uint8Array.from({ length: 256 }, (_, label) => (hidden.has(label) ? 0 : label));
    view.drawBitmap = hidden.size ? grid.labels.map((label) => shown[label]) : grid.labels;
    view.refreshDrawing();
  }
  async function drawUncertainty() {
    const behind = scan;
    uncertainty ??= read(source, "uncertainty", UNCERTAINTY);
    const image = await uncertainty.catch((error) => {
      [uncertainty, wantsUncertainty] = [null, false];
      throw error;
    });
    if (behind !== scan) return;
    Object.assign(image, { cal_min: 0, cal_max: 255, opacity: wantsUncertainty ? 0.8 : 0 });
    // `addVolume` would also send the scan again.
    view.volumes = [scan, image];
    view.overlays = [image];
    view.refreshLayers(image, 1);
    view.drawScene();
  }
  /** With a `label`, to its nearest voxel. Without a place, to the mask's middle slice. */
  function goTo(lps, label) {
    view.scene.crosshairPos = lps
      ? view.mm2frac(flip(lps), 0, true).map((share) => Math.max(0, Math.min(share, 0.9999)))
      : view.vox2frac(labelledVoxel(grid.labels, scan.dimsRAS));
    const labelled = label && grid.nearest(view.frac2vox(view.scene.crosshairPos), label);
    if (labelled) view.scene.crosshairPos = view.vox2frac(labelled);
    view.createOnLocationChange();
    view.centre();
  }

  for (const [label, colour] of Object.entries(palette))
    view.drawLut.lut.set([...colour, 255], 4 * label);
  setVolumes(first);
  view.setRenderAzimuthElevation(180, 10);
  view.onDrawn = () =>
    onDrawn({ crosshairs: view.crosshairInTiles(), azimuth: view.scene.renderAzimuth });
  view.onLocationChange = ({ mm, values: [{ value, vox }] }) =>
    onMove({ lps: flip(mm), value, label: grid.label(vox) });

  return {
    get grid() {
      return grid;
    },
    get showsUncertainty() {
      return wantsUncertainty;
    },
    goTo,
    position: () => flip(view.frac2mm(view.scene.crosshairPos, 0, true)),
    isHidden: (label) => hidden.has(label),
    voxelAt: (event) => view.voxelAt(event),
    /** Shows other volumes, at `lps` and with the same settings. The latest call wins. */
    async load(from, lps) {
      const turn = ++loads;
      const volumes = await readBoth(from);
      signal.throwIfAborted();
      if (turn !== loads) return;
      source = from;
      setVolumes(volumes);
      goTo(lps);
      if (wantsUncertainty) await drawUncertainty();
    },
    /** Takes [voxel, label] pairs. It is quick, because it leaves the 3D surface as it was. */
    relabel(pairs) {
      if (!pairs.length) return;
      let [low, high] = [Infinity, 0];
      for (const [voxel, label] of pairs) {
        grid.relabel(voxel, label);
        if (hidden.size) view.drawBitmap[grid.offset(voxel)] = hidden.has(label) ? 0 : label;
        [low, high] = [Math.min(low, voxel[2]), Math.max(high, voxel[2])];
      }
      view.refreshSlices(low, high);
    },
    refreshSurface() {
      view.refreshDrawing();
      view.createOnLocationChange();
    },
    /** `tiles` is [{ plane, position: [left, top, width, height] }], in fractions of the canvas. */
    setLayout(tiles) {
      view.setCustomLayout(
        tiles.map(({ plane, position }) => ({ sliceType: SLICE_TYPES[plane], position })),
      );
    },
    setZoom(zoom) {
      view.zoom = zoom;
      view.centre();
    },
    /** It takes [low, high], or null for one that suits the scan's usual values. */
    setWindow(chosen) {
      range = chosen;
      [scan.cal_min, scan.cal_max] = range ?? typical;
      view.refreshLayers(scan, 0);
      view.drawScene();
    },
    hideLabels(labels) {
      hidden = new Set(labels);
      drawLabels();
    },
    setOpacity(opacity) {
      view.drawRimOpacity = Math.min(1, 3 * opacity);
      view.setDrawOpacity(opacity);
    },
    async showUncertainty(shown) {
      wantsUncertainty = shown;
      if (shown || uncertainty) await drawUncertainty();
    },
    /** Steps are in voxels, towards the patient's right, front and head. */
    step(right, forward, up) {
      view.moveCrosshairInVox(right, forward, up);
      view.centre();
    },
    rotate(azimuth, elevation) {
      view.setRenderAzimuthElevation(
        view.scene.renderAzimuth + azimuth,
        view.scene.renderElevation + elevation,
      );
    },
  };
}
