// The carotids of a report, in the order the images show them: the patient's right comes first.

/** Returns [{ key, name, side, reason }]; `side` is null, with a `reason`, where none was found. */
export function sidesOf(carotid) {
  const sides = [
    { key: "right", name: "Right", side: carotid.right, reason: carotid.null_reasons.right },
    { key: "left", name: "Left", side: carotid.left, reason: carotid.null_reasons.left },
  ];
  return carotid.unknown_side
    ? [...sides, { key: "unknown_side", name: "Unknown side", side: carotid.unknown_side }]
    : sides;
}

export function stenosisText(side) {
  if (!side) return "not found";
  if (side.stenosis_grade === "occluded") return "occluded";
  if (side.possible_near_occlusion) return "possible near-occlusion";
  return side.stenosis_nascet_percent === null
    ? "not measured"
    : `${side.stenosis_nascet_percent}%`;
}
