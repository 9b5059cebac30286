// One side's lumen diameter along the vessel. A click, a drag or the arrow keys pick a place on it,
// and its minimum and reference can be dragged along it.

import { html, show, svg, whileBusy } from "../dom.js";
import { fixed } from "../format.js";

const [WIDTH, HEIGHT] = [360, 116];
const [LEFT, RIGHT, TOP, BOTTOM] = [22, WIDTH - 6, 8, HEIGHT - 18];
const LEAST_REACH_MM = 2; // from the centreline, within which the crosshair is in the vessel
const LEAST_DRAG_PIXELS = 3;
const STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
  Home: -Infinity,
  End: Infinity,
};

/** Round values from `low` to `high`, about `most` of them at most. */
function ticks(low, high, most) {
  const step = [1, 2, 5, 10, 20, 50, 100].find((size) => (high - low) / size <= most) ?? 200;
  const first = Math.ceil(low / step);
  return Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, index) => (first + index) * step,
  );
}

function scales({ distance_mm: distances, diameter_mm: diameters }) {
  const [first, last] = [distances[0], distances.at(-1)];
  const widest = Math.ceil(Math.max(...diameters, 1));
  return {
    x: (distance) => LEFT + ((RIGHT - LEFT) * (distance - first)) / (last - first),
    y: (diameter) => BOTTOM - ((BOTTOM - TOP) * diameter) / widest,
    xTicks: ticks(first, last, 7),
    yTicks: ticks(0, widest, 4),
  };
}

function plot(side, { x, y, xTicks, yTicks }) {
  const { distance_mm: distances, diameter_mm: diameters } = side.profile;
  // The line breaks where there is no diameter, rather than suggest one.
  const path = diameters.map((diameter, index) =>
    diameter === null
      ? ""
      : `${diameters[index - 1] == null ? "M" : "L"}${x(distances[index])},${y(diameter)}`,
  );
  const mark = (kind, distance, diameter) =>
    distance !== null &&
    diameter !== null &&
    svg("circle", { class: kind, cx: x(distance), cy: y(diameter), r: 5 });
  return [
    yTicks.map((tick) => [
      svg("line", { class: "rule", x1: LEFT, x2: RIGHT, y1: y(tick), y2: y(tick) }),
      svg("text", { class: "y", x: LEFT - 6, y: y(tick) }, `${tick}`),
    ]),
    xTicks.map((tick) => svg("text", { x: x(tick), y: HEIGHT - 4 }, fixed(tick, 0))),
    side.bifurcation_lps_mm &&
      svg("line", { class: "fork", x1: x(0), x2: x(0), y1: TOP, y2: BOTTOM }),
    svg("path", { d: path.join("") }),
    mark("reference", side.reference_distance_mm, side.reference_diameter_mm),
    mark("minimum", side.min_lumen_distance_mm, side.min_lumen_diameter_mm),
  ];
}

function setMark(mark, [x, y]) {
  mark.setAttribute("cx", x);
  mark.setAttribute("cy", y);
}

/**
 * Its cursor shows where the crosshair is, for as long as that is in this vessel. `place.minimum`
 * and `place.reference` get the point that their mark was dragged to.
 */
export function profileChart(name, side, crosshair, place) {
  const {
    distance_mm: distances,
    diameter_mm: diameters,
    position_lps_mm: positions,
  } = side.profile;
  const scale = scales(side.profile);
  const origin = side.bifurcation_lps_mm ? "the bifurcation" : "the lower end";
  const caption = html("figcaption");
  const about = `Diameter against distance from ${origin}, in mm`;
  const cursor = svg("line", { class: "cursor", y1: TOP, y2: BOTTOM });
  const nearest = (gap) =>
    distances.reduce(
      (best, distance, index) => (gap(distance) < gap(distances[best]) ? index : best),
      0,
    );
  let picked = nearest((distance) => Math.abs(distance - (side.min_lumen_distance_mm ?? 0)));
  let drag = null;

  function setCursor(index) {
    picked = index;
    const size =
      diameters[picked] === null ? "No diameter" : `${fixed(diameters[picked], 1)} mm wide`;
    const text = `${size} at ${fixed(distances[picked], 1)} mm from ${origin}`;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, scale.x(distances[picked]));
    chart.append(cursor);
    chart.ariaValueNow = distances[picked];
    chart.ariaValueText = text;
    show(caption, text);
  }
  function pick(index) {
    setCursor(Math.max(0, Math.min(index, distances.length - 1)));
    crosshair.goTo(positions[picked]);
  }
  function follow(lps) {
    const apart = positions.map((at) => Math.hypot(...at.map((mm, axis) => mm - lps[axis])));
    const index = apart.indexOf(Math.min(...apart));
    if (apart[index] <= Math.max(LEAST_REACH_MM, diameters[index] / 2)) return setCursor(index);
    cursor.remove();
    show(caption, about);
  }
  function point(event) {
    if (event.buttons !== 1) return;
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      chart.getScreenCTM().inverse(),
    );
    pick(nearest((distance) => Math.abs(scale.x(distance) - x)));
    if (!drag || diameters[picked] === null) return;
    if (drag.to === undefined && Math.abs(event.clientX - drag.from) < LEAST_DRAG_PIXELS) return;
    drag.to = picked;
    setMark(drag.mark, [scale.x(distances[picked]), scale.y(diameters[picked])]);
  }
  function onpointerdown(event) {
    if (event.target.matches("circle") && event.button === 0 && !chart.ariaBusy) {
      const { target: mark, clientX: from } = event;
      drag = { mark, from, was: [mark.cx.baseVal.value, mark.cy.baseVal.value] };
      chart.setPointerCapture(event.pointerId);
    }
    point(event);
  }
  async function drop({ type }) {
    const { mark, to, was } = drag ?? {};
    drag = null;
    if (to === undefined) return;
    if (type === "pointerup") await whileBusy(chart, () => place[mark.classList[0]](positions[to]));
    setMark(mark, was); // a saved one has been drawn anew
  }
  function onkeydown(event) {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    pick(picked + STEPS[event.key]);
  }

  const chart = svg(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      tabindex: 0,
      role: "slider",
      "aria-label": `${name} diameter profile`,
      "aria-valuemin": distances[0],
      "aria-valuemax": distances.at(-1),
      "aria-valuenow": distances[picked],
      onpointerdown,
      onpointerup: drop,
      onpointercancel: drop,
      onpointermove: point,
      onkeydown,
    },
    plot(side, scale),
  );
  show(caption, about);
  crosshair.follow(follow);
  return html("figure", { class: "profile" }, chart, caption);
}
