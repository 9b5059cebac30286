// The scan, its overlays and the crosshair: everything the controls can change.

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
 * `fetchPreview(name)` gives "scan", "mask" or "uncertainty" as gzipped NIfTI on one grid.
 * `onMove` gets { lps, value, label }, and `onDrawn` gets { crosshairs, azimuth }.
 */
export async function openScene(
  canvas,
  fetchPreview,
  { window, palette, onMove, onDrawn, signal },
) {
  const read = async (name, colours) => readVolume(await fetchPreview(name), colours);
  const [scan, mask, view] = await Promise.all([
    read("scan", CLEAR_GREY),
    read("mask"),
    createView(canvas, signal),
  ]);
  signal.throwIfAborted();
  const headroom = (scan.robust_max - scan.robust_min) / 4;
  const typical = [scan.robust_min - headroom, scan.robust_max + headroom];
  const setRange = (range) => ([scan.cal_min, scan.cal_max] = range ?? typical);
  let loading = null;

  setRange(window);
  for (const [label, colour] of Object.entries(palette))
    view.drawLut.lut.set([...colour, 255], 4 * label);
  view.addVolume(scan);
  // As a drawing, the mask keeps hard voxel edges on the slices and gets a lit surface in 3D.
  view.loadDrawing(mask);
  const allLabels = view.drawBitmap;
  view.setRenderAzimuthElevation(180, 10);
  view.onDrawn = () =>
    onDrawn({ crosshairs: view.crosshairInTiles(), azimuth: view.scene.renderAzimuth });
  view.onLocationChange = ({ mm, values: [{ value, vox }] }) =>
    onMove({ lps: flip(mm), value, label: mask.getValue(...vox) });

  return {
    shape: scan.hdr.dims.slice(1, 4),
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
    /** `range` is [low, high], or null for one that suits the scan's usual values. */
    setWindow(range) {
      setRange(range);
      view.refreshLayers(scan, 0);
      view.drawScene();
    },
    hideLabels(hidden) {
      const shown = Uint8Array.from({ length: 256 }, (_, label) => (hidden.has(label) ? 0 : label));
      view.drawBitmap = allLabels.map((label) => shown[label]);
      view.refreshDrawing();
    },
    setOpacity(opacity) {
      view.drawRimOpacity = Math.min(1, 3 * opacity);
      view.setDrawOpacity(opacity);
    },
    async showUncertainty(shown) {
      loading ??= read("uncertainty", UNCERTAINTY);
      const uncertainty = await loading.catch((error) => {
        loading = null;
        throw error;
      });
      Object.assign(uncertainty, { cal_min: 0, cal_max: 255, opacity: shown ? 0.8 : 0 });
      // `addVolume` would also send the scan again.
      view.volumes = [scan, uncertainty];
      view.overlays = [uncertainty];
      view.refreshLayers(uncertainty, 1);
      view.drawScene();
    },
    /** Without a place, goes to the mask's middle slice. */
    goTo(lps) {
      view.scene.crosshairPos = lps
        ? view.mm2frac(flip(lps), 0, true)
        : view.vox2frac(labelledVoxel(allLabels, scan.dimsRAS));
      view.createOnLocationChange();
      view.centre();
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
