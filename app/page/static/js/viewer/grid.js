// The voxels on show. NiiVue turns their axes to run right, front and up; the scan has its own.

/** `start` is the scan's index of the first voxel of `image`, whose turned mask is `labels`. */
export function gridOf(image, labels, start = [0, 0, 0]) {
  const shape = image.dimsRAS.slice(1, 4);
  const own = image.permRAS.map((axis) => Math.abs(axis) - 1);
  const flipped = (at, axis) => (image.permRAS[axis] < 0 ? shape[axis] - 1 - at : at);
  const offset = ([i, j, k]) => (k * shape[1] + j) * shape[0] + i;
  const spacing = image.pixDimsRAS.slice(1, 4).map(Math.abs);
  function nearest(from, label) {
    let [best, least] = [null, Infinity];
    for (let at = labels.indexOf(label); at >= 0; at = labels.indexOf(label, at + 1)) {
      const row = Math.floor(at / shape[0]);
      const voxel = [at % shape[0], row % shape[1], Math.floor(row / shape[1])];
      const mm = Math.hypot(...voxel.map((index, axis) => (index - from[axis]) * spacing[axis]));
      if (mm < least) [best, least] = [voxel, mm];
    }
    return best;
  }
  return {
    shape,
    spacing,
    nearest,
    labels,
    offset,
    holds: (voxel) => voxel.every((at, axis) => at >= 0 && at < shape[axis]),
    value: (voxel) => image.getValue(...voxel),
    label: (voxel) => labels[offset(voxel)],
    relabel: (voxel, label) => (labels[offset(voxel)] = label),
    toScan(voxel) {
      const index = [...start];
      voxel.forEach((at, axis) => (index[own[axis]] += flipped(at, axis)));
      return index;
    },
    fromScan: (index) => own.map((from, axis) => flipped(index[from] - start[from], axis)),
  };
}
