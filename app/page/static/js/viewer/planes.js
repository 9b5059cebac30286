// The views, in radiological convention: what lies at their edges, and where the keys lead.

// `edges` are left, right, top and bottom. Steps are towards the patient's right, front and head.
export const PLANES = {
  axial: { name: "Axial", edges: "RLAP", right: [-1, 0, 0], up: [0, 1, 0], through: [0, 0, 1] },
  coronal: { name: "Coronal", edges: "RLSI", right: [-1, 0, 0], up: [0, 0, 1], through: [0, 1, 0] },
  sagittal: {
    name: "Sagittal",
    edges: "APSI",
    right: [0, -1, 0],
    up: [0, 0, 1],
    through: [1, 0, 0],
  },
  "3d": { name: "3D", edges: "" },
};

const KEYS = {
  ArrowRight: ["right", 1],
  ArrowLeft: ["right", -1],
  ArrowUp: ["up", 1],
  ArrowDown: ["up", -1],
  PageUp: ["through", 1],
  PageDown: ["through", -1],
};
const DEGREES_PER_KEY = 10;

/** One plane filling the canvas, or "all" of them in a grid. */
export function tilesFor(layout) {
  if (layout !== "all") return [{ plane: layout, position: [0, 0, 1, 1] }];
  return Object.keys(PLANES).map((plane, index) => ({
    plane,
    position: [(index % 2) / 2, Math.floor(index / 2) / 2, 0.5, 0.5],
  }));
}

/** Keys act in the plane on show, or in the axial one when all are. Shift takes five steps. */
export function navigate(event, scene, layout) {
  if (!(event.key in KEYS)) return;
  event.preventDefault();
  const [direction, sign] = KEYS[event.key];
  const steps = sign * (event.shiftKey ? 5 : 1);
  if (layout !== "3d")
    scene.step(
      ...PLANES[layout === "all" ? "axial" : layout][direction].map((unit) => unit * steps),
    );
  else if (direction === "right") scene.rotate(DEGREES_PER_KEY * steps, 0);
  else scene.rotate(0, DEGREES_PER_KEY * steps);
}
