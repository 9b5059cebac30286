// Overruling what was found on one carotid: its ICA, side, minimum and reference, or an occlusion.

import { button, html } from "../dom.js";
import { tenths } from "../format.js";
import { stenosisText } from "../result/sides.js";

const OPPOSITE = { left: "right", right: "left" };
const NO_MINIMUM = { min_lumen_position_lps_mm: null, min_lumen_distance_mm: null };
const NO_REFERENCE = { reference_position_lps_mm: null, reference_distance_mm: null };

const NAMES = [
  ["side", (own) => own.side],
  ["ICA", (own) => own.ica_position_lps_mm],
  ["minimum", (own) => own.min_lumen_position_lps_mm ?? own.min_lumen_distance_mm],
  ["reference", (own) => own.reference_position_lps_mm ?? own.reference_distance_mm],
  ["occlusion", (own) => own.occluded || null],
];

/** For the carotid that is shown under `key`. Overrides go by the name that it was found under. */
export function overruling(review, key, crosshair) {
  const { carotid, automatic_carotid: automatic = carotid, correction } = review.job.result;
  const overrides = correction?.overrides ?? {};
  const foundAs = (shown) =>
    Object.keys(overrides).find((n) => overrides[n].side === shown) ?? shown;
  const [name, own] = [foundAs(key), overrides[foundAs(key)] ?? {}];
  const isTraced = carotid[key]?.profile.distance_mm.length > 1;
  const set = (changes) => review.overrule({ ...overrides, [name]: { ...own, ...changes } });
  const place = {
    minimum: (at) => set({ ...NO_MINIMUM, min_lumen_position_lps_mm: at, occluded: false }),
    reference: (at) => set({ ...NO_REFERENCE, reference_position_lps_mm: at, occluded: false }),
    // The sections were on the other branch.
    ICA: (at) => set({ ...NO_MINIMUM, ...NO_REFERENCE, ica_position_lps_mm: at }),
  };
  function atCrosshair(kind) {
    if (!crosshair.position) throw new Error("First pick a place in the viewer or on the profile.");
    return place[kind](crosshair.position);
  }
  function moveTo(side, kept = true) {
    const moved = (from, to) => ({
      [from]: { ...((kept || from !== name) && overrides[from]), side: from === to ? null : to },
    });
    const other = side !== key && carotid[side];
    return review.overrule({
      ...overrides,
      ...moved(name, side),
      ...(other && moved(foundAs(side), key)),
    });
  }

  const action = (label, run) => button(label, run, { class: "link" });
  const sides = key in OPPOSITE ? [OPPOSITE[key]] : ["right", "left"];
  const said = NAMES.filter(([, value]) => value(own) != null).map(([what]) => what);
  const before = automatic[name];
  const diameters = before?.reference_diameter_mm && [
    `, ${tenths(before.min_lumen_diameter_mm)} of ${tenths(before.reference_diameter_mm)} mm`,
  ];
  // A side that its carotid was moved away from has nothing left to overrule.
  const isVacated = own.side && own.side !== key;
  return {
    place,
    elements: !isVacated && [
      said.length > 0 &&
        html(
          "p",
          { class: "caution" },
          `Set by a reader: ${said.join(", ")}. Automatic: ${stenosisText(before)}`,
          diameters,
          ".",
        ),
      html(
        "details",
        {},
        html("summary", {}, "Overrule"),
        html(
          "div",
          { class: "overrule" },
          isTraced && [
            Object.keys(place).map((kind) =>
              action(`The ${kind} is at the crosshair`, () => atCrosshair(kind)),
            ),
            sides.map((side) => action(`This is the ${side} carotid`, () => moveTo(side))),
          ],
          !own.occluded &&
            action("It is occluded", () => set({ ...NO_MINIMUM, ...NO_REFERENCE, occluded: true })),
          said.length > 0 && action("Use the automatic values", () => moveTo(name, false)),
        ),
      ),
    ],
  };
}
