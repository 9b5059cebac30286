// The field whose half level is the mask's surface in 3D.

const WHOLE = 27; // voxels in a neighbourhood

/**
 * The labelled share of each voxel's 3×3×3 neighbourhood, from 0 to 255. A plain blur would erase
 * a thin lumen and show an occlusion that is not there, so every labelled voxel stays above half.
 */
export function surfaceField(labels, [width, height]) {
  const steps = [-1, 0, 1];
  const offsets = steps.flatMap((z) =>
    steps.flatMap((y) => steps.map((x) => (z * height + y) * width + x)),
  );
  const field = new Uint8Array(labels.length);
  const labelled = [];
  for (let index = 0; index < labels.length; index++) if (labels[index]) labelled.push(index);
  for (const index of labelled)
    for (const offset of offsets) field[index + offset] += Math.floor(255 / WHOLE);
  for (const index of labelled)
    field[index] = Math.max(field[index], Math.min(255, 280 - field[index]));
  return field;
}
