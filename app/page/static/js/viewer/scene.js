// The scan and its overlays, drawn by NiiVue. Nothing else in the page knows the library.

const LIBRARY = "../../vendor/niivue-0.69.0.js.gz";
const SLICE_TYPES = { axial: 0, coronal: 1, sagittal: 2, "3d": 4 };
const LEAST_UNCERTAINTY = 26; // of 255; below it the overlay is clear

// A colour map's alpha counts only in 3D, where a clear scan leaves the mask in view.
const CLEAR_GREY = { R: [0, 255], G: [0, 255], B: [0, 255], A: [0, 0], I: [0, 255] };
const UNCERTAINTY = { R: [70, 0, 230], G: [90, 220, 255], B: [255, 255, 255], A: [255, 255, 255], I: [0, 128, 255] };

// NiiVue's world is RAS and the report's is LPS: the same flip goes either way.
const flip = ([x, y, z]) => [-x, -y, z];

export const loadLibrary = () => import(LIBRARY).then(() => globalThis.niivue);

async function decode({ NVImage }, blob, options) {
  // The browser inflates off the page's thread.
  const buffer = await new Response(blob.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  return NVImage.loadFromUrl({ url: buffer, name: "volume.nii", ...options });
}

function create({ Niivue, DRAG_MODE }) {
  const view = new Niivue({
    isRadiologicalConvention: true,
    sagittalNoseLeft: true,
    isOrientationTextVisible: false,
    isOrientCube: true,
    crosshairColor: [0.45, 0.75, 1, 0.8],
    crosshairWidth: 0.25,
    crosshairWidthUnit: "percent",
    crosshairGap: 10,
    show3Dcrosshair: true,
    dragMode: DRAG_MODE.none,
    dragAndDropEnabled: false,
    loadingText: "",
    logLevel: "error",
  });
  // NiiVue draws after every call. Once a frame is enough, and much cheaper without a GPU.
  const draw = view.drawScene.bind(view);
  let frame = null;
  view.drawScene = () => {
    frame ??= requestAnimationFrame(() => {
      frame = null;
      draw();
    });
  };
  view.resetBriCon = () => {}; // a double click would leave the chosen window
  view.addColormap("clearGrey", CLEAR_GREY);
  view.addColormap("uncertainty", UNCERTAINTY);
  return view;
}

/** `files` holds promises of gzipped NIfTI blobs on one grid; `onMove` gets { lps, value, label }. */
export async function openScene(canvas, files, { window, onMove, signal }) {
  const library = await loadLibrary();
  const view = create(library);
  await view.attachToCanvas(canvas, false);
  function close() {
    view.cleanup();
    view.drawScene = () => {};
    view.gl.getExtension("WEBGL_lose_context")?.loseContext();
  }
  if (signal.aborted) close();
  signal.addEventListener("abort", close);
  const [scan, mask] = await Promise.all([
    files.scan.then((blob) => decode(library, blob, { colormap: "clearGrey", trustCalMinMax: false })),
    files.mask.then((blob) => decode(library, blob, { cal_min: 0, cal_max: 255 })),
  ]);
  signal.throwIfAborted();
  const typical = [scan.robust_min, scan.robust_max];
  const setRange = (range) => ([scan.cal_min, scan.cal_max] = range ?? typical);
  let uncertainty = null;

  setRange(window);
  view.addVolume(scan);
  // As a drawing, the mask keeps hard voxel edges, and changes colour without being sent again.
  view.loadDrawing(mask);
  view.drawRimOpacity = 1;
  view.setRenderAzimuthElevation(180, 10);
  view.onLocationChange = ({ mm, values: [{ value, vox }] }) =>
    onMove({ lps: flip(mm), value, label: mask.getValue(...vox) });

  /** Magnifies about the crosshair, without looking past the volume's edges. */
  function zoom(factor = view.scene.pan2Dxyzmm[3]) {
    const half = 0.5 / factor;
    const target = view.frac2mm([...view.scene.crosshairPos].map((at) => Math.min(Math.max(at, half), 1 - half)));
    const centre = view.frac2mm([0.5, 0.5, 0.5]);
    view.setPan2Dxyzmm([...[0, 1, 2].map((axis) => centre[axis] - factor * target[axis]), factor]);
  }

  return {
    zoom,
    /** `tiles` is [{ plane, position: [left, top, width, height] }], in fractions of the canvas. */
    setLayout(tiles) {
      view.setCustomLayout(tiles.map(({ plane, position }) => ({ sliceType: SLICE_TYPES[plane], position })));
    },
    /** `range` is [low, high], or null for the scan's own 2nd to 98th percentile. */
    setWindow(range) {
      setRange(range);
      view.refreshLayers(scan, 0);
      view.drawScene();
    },
    /** `colours` maps each label to show to its [r, g, b]. */
    setLabels(colours) {
      view.drawLut.lut.fill(0);
      for (const [label, colour] of colours) view.drawLut.lut.set([...colour, 255], 4 * label);
      view.refreshColormaps();
      view.drawScene();
    },
    setOpacity(opacity) {
      view.drawRimOpacity = Math.min(1, 3 * opacity);
      view.setDrawOpacity(opacity);
    },
    async showUncertainty(shown) {
      const options = { colormap: "uncertainty", cal_min: LEAST_UNCERTAINTY, cal_max: 255 };
      uncertainty ??= await decode(library, await files.uncertainty(), options);
      uncertainty.colormapType = 1; // clear below cal_min
      uncertainty.opacity = shown ? 0.85 : 0;
      if (view.volumes.length === 1) view.addVolume(uncertainty);
      else view.refreshLayers(uncertainty, 1);
      view.drawScene();
    },
    goTo(lps) {
      if (lps) view.scene.crosshairPos = view.mm2frac(flip(lps), 0, true);
      view.createOnLocationChange();
      zoom();
    },
    /** Steps are in voxels, towards the patient's right, front and head. */
    step(right, forward, up) {
      view.moveCrosshairInVox(right, forward, up);
      zoom();
    },
    rotate(azimuth, elevation) {
      view.setRenderAzimuthElevation(view.scene.renderAzimuth + azimuth, view.scene.renderElevation + elevation);
    },
  };
}
