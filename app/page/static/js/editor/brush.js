// Which voxels a brush covers.

/**
 * Those within `diameter` mm of the line between two voxels, in their slice across the axis
 * `through`, or in every direction if that is null.
 */
export function* swept({ shape, spacing }, from, to, diameter, through) {
  const radius = diameter / 2;
  const [low, high] = [-1, 1].map((sign) =>
    shape.map((side, axis) => {
      const end = sign * Math.max(sign * from[axis], sign * to[axis]);
      const reach = axis === through ? 0 : Math.floor(radius / spacing[axis] + 1e-6);
      return Math.max(0, Math.min(end + sign * reach, side - 1));
    }),
  );
  const mm = (voxel) => voxel.map((at, axis) => (at - from[axis]) * spacing[axis]);
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const line = mm(to);
  for (let k = low[2]; k <= high[2]; k++)
    for (let j = low[1]; j <= high[1]; j++)
      for (let i = low[0]; i <= high[0]; i++) {
        const point = mm([i, j, k]);
        const share = Math.max(0, Math.min(dot(point, line) / (dot(line, line) || 1), 1));
        const apart = point.map((at, axis) => at - share * line[axis]);
        // The thinnest brush still draws an unbroken line.
        const onLine = apart.every((at, axis) => Math.abs(at) <= spacing[axis] / 2);
        if (onLine || dot(apart, apart) <= radius ** 2 + 1e-6) yield [i, j, k];
      }
}
