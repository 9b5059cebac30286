// NiiVue, loaded on first use and adapted to the page. The overrides suit the vendored version.

import { surfaceField } from "./surface.js";

const LIBRARY = "../../vendor/niivue-0.69.0.js.gz";

const SAMPLED_VOXELS = 100_000;

const OPTIONS = {
  isRadiologicalConvention: true,
  sagittalNoseLeft: true,
  isOrientationTextVisible: false,
  crosshairWidth: 0,
  smoothDrawing: 1,
  dragAndDropEnabled: false,
  loadingText: "",
  logLevel: "error",
};

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const adapt = ({ Niivue, DRAG_MODE }) =>
  class extends Niivue {
    zoom = 1;
    onDrawn = () => {};
    #focus = [0.5, 0.5, 0.5]; // what a zoomed view centres on, in fractions of the volume
    #frame = null;
    #tile = null;

    constructor() {
      super({ ...OPTIONS, dragMode: DRAG_MODE.none });
    }

    // NiiVue draws after every call. Once a frame is enough, and much cheaper without a GPU.
    drawScene() {
      this.#frame ??= requestAnimationFrame(() => {
        this.#frame = null;
        if (this.gl.isContextLost() || !this.volumes.length) return;
        super.drawScene();
        this.onDrawn();
      });
    }

    // With each new window NiiVue computes the scan's gradients, to light a rendering that we
    // never show. In textures one voxel wide that costs nothing.
    rgbaTex(texture, unit, dims, ...rest) {
      const isGradient = unit === this.gl.TEXTURE6 || unit === this.gl.TEXTURE8;
      return super.rgbaTex(texture, unit, isGradient ? [3, 1, 1, dims[3]] : dims, ...rest);
    }

    // A slice fills its whole tile, so that zooming in uses the room there is.
    calculateWidthHeight(_plane, _scale, ...tile) {
      this.#tile = tile;
      return tile;
    }

    screenFieldOfViewExtendedVox(plane) {
      const field = super.screenFieldOfViewExtendedVox(plane);
      const focus = this.swizzleVec3MM(this.frac2mm(this.#focus), plane);
      const mmPerPixel =
        Math.max(...this.#tile.map((pixels, axis) => field.fovMM[axis] / pixels)) / this.zoom;
      this.#tile.forEach((pixels, axis) => {
        const middle = (field.mnMM[axis] + field.mxMM[axis]) / 2;
        const slack = Math.max(0, field.fovMM[axis] - pixels * mmPerPixel) / 2;
        field.fovMM[axis] = pixels * mmPerPixel;
        field.mnMM[axis] =
          clamp(focus[axis], middle - slack, middle + slack) - field.fovMM[axis] / 2;
        field.mxMM[axis] = field.mnMM[axis] + field.fovMM[axis];
      });
      return field;
    }

    // Our own surface takes the place of NiiVue's blur.
    blurDrawingGL() {}

    refreshDrawing(redraw) {
      super.refreshDrawing(redraw);
      const { gl, back } = this;
      const shape = back.dims.slice(1, 4);
      this.drawSmoothedTexture = this.r8Tex(this.drawSmoothedTexture, gl.TEXTURE10, back.dims);
      for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER])
        gl.texParameteri(gl.TEXTURE_3D, filter, gl.LINEAR);
      gl.texSubImage3D(
        gl.TEXTURE_3D,
        0,
        0,
        0,
        0,
        ...shape,
        gl.RED,
        gl.UNSIGNED_BYTE,
        surfaceField(this.drawBitmap, shape),
      );
    }

    /** Sends only the drawing's axial slices from `low` to `high`. */
    refreshSlices(low, high) {
      const { gl } = this;
      const [, width, height] = this.back.dims;
      const slices = this.drawBitmap.subarray(low * width * height, (high + 1) * width * height);
      const box = [0, 0, low, width, height, high + 1 - low];
      gl.activeTexture(gl.TEXTURE7);
      gl.bindTexture(gl.TEXTURE_3D, this.drawTexture);
      gl.texSubImage3D(gl.TEXTURE_3D, 0, ...box, gl.RED, gl.UNSIGNED_BYTE, slices);
      this.drawScene();
    }

    // NiiVue would keep a compressed copy of each drawing for an undo that we do not use.
    drawAddUndoBitmap() {}

    /** The voxel under a pointer, with the axis across its slice; nothing outside the slices. */
    voxelAt({ clientX, clientY }) {
      const { left, top, width } = this.canvas.getBoundingClientRect();
      const scale = this.canvas.width / width;
      const at = [(clientX - left) * scale, (clientY - top) * scale];
      const tile = this.screenSlices[this.tileIndex(...at)];
      const fractions = this.canvasPos2frac(at);
      if (!(tile?.axCorSag <= 2) || !fractions.every((share) => share >= 0 && share < 1)) return;
      return {
        voxel: [...this.frac2vox(fractions)],
        through: 2 - tile.axCorSag,
        pixelsPerMm: Math.abs(tile.leftTopWidthHeight[2] / tile.fovMM[0]) / scale,
      };
    }

    // The 3D view zooms with the slices, about the same point.
    setPivot3D() {
      super.setPivot3D();
      this.furthestFromPivot /= this.zoom;
      if (this.zoom > 1) this.pivot3D = this.frac2mm(this.#focus, 0, true).slice(0, 3);
    }

    // The mask is solid in 3D, whatever its opacity on the slices.
    drawImage3D(matrix, ...angles) {
      const opacity = this.drawOpacity;
      this.drawOpacity = 1;
      super.drawImage3D(matrix, ...angles);
      this.drawOpacity = opacity;
    }

    // NiiVue calls this on a double click, which would silently leave the chosen window.
    resetBriCon() {
      this.centre();
    }

    centre() {
      this.#focus = [...this.scene.crosshairPos];
      this.drawScene();
    }

    /** Where the crosshair lies in each tile, as [across, down] in fractions of the tile. */
    crosshairInTiles() {
      return this.screenSlices.map(
        ({ axCorSag, leftTopWidthHeight: [left, top, width, height] }) => {
          const found = this.frac2canvasPosWithTile(this.scene.crosshairPos, axCorSag);
          const across = found && (found.pos[0] - Math.min(left, left + width)) / Math.abs(width);
          return found && [across, (found.pos[1] - top) / height];
        },
      );
    }
  };

/** Attaches a new view to `canvas`, and frees its textures when `signal` aborts. */
export async function createView(canvas, signal) {
  await import(LIBRARY);
  const view = new (adapt(globalThis.niivue))();
  await view.attachToCanvas(canvas, false).catch((cause) => {
    throw new Error("It needs a browser with WebGL 2 turned on.", { cause });
  });
  // Asked once a slice, only to be logged, and each time the page would wait for the GPU.
  view.gl.checkFramebufferStatus = () => view.gl.FRAMEBUFFER_COMPLETE;
  function close() {
    view.cleanup();
    view.gl.getExtension("WEBGL_lose_context")?.loseContext();
  }
  if (signal.aborted) close();
  signal.addEventListener("abort", close);
  return view;
}

// In place of NiiVue's own, which reads every voxel twice.
function rangeFromSample() {
  const step = Math.ceil(this.img.length / SAMPLED_VOXELS) | 1; // odd, so as to miss no column
  const length = Math.floor(this.img.length / step);
  const sample = Float32Array.from({ length }, (_, index) => this.img[index * step]).sort();
  const [least, low, high, most] = [0, 0.02, 0.98, 1].map(
    (q) => sample[Math.round(q * (length - 1))],
  );
  [this.global_min, this.global_max] = [least, most];
  [this.robust_min, this.robust_max] = low < high ? [low, high] : [least, most];
  [this.cal_min, this.cal_max] = [this.robust_min, this.robust_max];
}

/** Reads a gzipped NIfTI. The browser inflates it off the page's thread. */
export async function readVolume(blob, colours) {
  const inflated = new Response(blob.stream().pipeThrough(new DecompressionStream("gzip")));
  const [buffer] = await Promise.all([inflated.arrayBuffer(), import(LIBRARY)]);
  const { cmapper, NVImage } = globalThis.niivue;
  NVImage.prototype.calMinMax = rangeFromSample;
  if (colours) cmapper.addColormap(colours.name, colours);
  return NVImage.loadFromUrl({
    url: buffer,
    name: "volume.nii",
    colormap: colours?.name,
    trustCalMinMax: false,
  });
}
