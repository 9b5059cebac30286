// What the viewer shows: window, zoom, opacity, labels and uncertainty.

import { html, whileBusy } from "../dom.js";
import { title } from "../format.js";

// Name, width and level in HU.
const CT_WINDOWS = [
  ["Angiography", 800, 200],
  ["Plaque", 300, 80],
  ["Soft tissue", 400, 40],
  ["Calcium and bone", 1600, 500],
];
const OPACITY = 0.35;

/** [{ name, range }]; the first is the one to open with. */
export function windowsFor(isCt, fullRange) {
  const presets = CT_WINDOWS.map(([name, width, level]) => ({
    name: `${name} (${width}/${level})`,
    range: [level - width / 2, level + width / 2],
  }));
  return [
    ...(isCt ? presets : []),
    { name: "Automatic", range: null },
    { name: "Full range", range: fullRange },
  ];
}

function slider(label, attributes, set) {
  set(attributes.value);
  return html(
    "label",
    {},
    label,
    html("input", {
      type: "range",
      oninput: ({ target }) => set(target.valueAsNumber),
      ...attributes,
    }),
  );
}

function toggle(label, checked, set, swatch) {
  const input = html("input", {
    type: "checkbox",
    checked,
    onchange: () => whileBusy(input, () => set(input.checked, input)),
  });
  input.style.accentColor = swatch;
  return html("label", {}, input, label);
}

export function displayControls(scene, windows) {
  const select = html(
    "select",
    { onchange: () => scene.setWindow(windows[select.selectedIndex].range) },
    windows.map(({ name }) => html("option", {}, name)),
  );
  return [
    html("label", {}, "Window", select),
    slider("Zoom", { min: 1, max: 8, step: 0.5, value: 1 }, scene.setZoom),
  ];
}

export function overlayControls(scene, labels, palette) {
  const hidden = new Set();
  function setLabel(value, visible) {
    hidden[visible ? "delete" : "add"](Number(value));
    scene.hideLabels(hidden);
  }
  return [
    Object.entries(labels).map(([value, name]) =>
      toggle(title(name), true, (visible) => setLabel(value, visible), `rgb(${palette[value]})`),
    ),
    toggle(
      [
        "Uncertainty",
        html("span", { class: "ramp", title: "From blue, fairly sure, to white, undecided" }),
      ],
      false,
      (shown, input) =>
        scene.showUncertainty(shown).finally(() => (input.checked = scene.showsUncertainty)),
    ),
    slider("Opacity", { min: 0, max: 1, step: 0.05, value: OPACITY }, scene.setOpacity),
  ];
}
