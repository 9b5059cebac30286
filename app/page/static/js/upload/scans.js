// Decides which of the user's files make one scan, and so one job. The service reads them.

const ARCHIVE = /\.(zip|tar|tgz|tar\.(gz|bz2|xz))$/i;
const VOLUME = /\.(nii|nii\.gz|nrrd|mha|mhd|nhdr|hdr|hdr\.gz)$/i;
const DETACHED_VOXELS = /\.(raw|zraw|img)(\.gz)?$/i;
const HIDDEN = /(^|\/)(\.|__MACOSX\/)/;
const SIDECAR = /(\.(json|txt|md|csv|tsv|bval|bvec|xml|pdf|html?|ini|db|log|png|jpe?g)|(^|\/)(README|LICEN[CS]E))$/i;
const CHANNEL_INDEX = /_\d{4}$/;

const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);

/** A path without the ending that names its format. */
export const stem = (path) => path.replace(ARCHIVE, "").replace(VOLUME, "").replace(DETACHED_VOXELS, "");

/**
 * Returns [{ name, files }]. An archive or a volume is one scan, and so are all the DICOM files
 * under one dropped folder. For a model with several channels, the volumes of one case are one
 * scan: those that differ only in their `_0000` index, or else those in one folder.
 */
export function groupIntoScans(all, channelCount) {
  // With nothing else to send, send these: the service says why they are no scan.
  const wanted = all.filter(({ path }) => !HIDDEN.test(path) && !SIDECAR.test(path));
  const files = wanted.length ? wanted : all;
  const volumes = new Set(files.filter(({ path }) => VOLUME.test(path)).map(({ path }) => stem(path)));

  function scanOf({ path }) {
    if (ARCHIVE.test(path)) return `archive ${path}`;
    const name = stem(path);
    if (VOLUME.test(path) || (DETACHED_VOXELS.test(path) && volumes.has(name))) {
      if (channelCount > 1) return `case ${CHANNEL_INDEX.test(name) ? name.replace(CHANNEL_INDEX, "") : folderOf(path)}`;
      return /\.(hdr|mhd|nhdr)(\.gz)?$/i.test(path) || !VOLUME.test(path) ? `pair ${name}` : `volume ${path}`;
    }
    return `study ${path.slice(0, path.indexOf("/") + 1)}`;
  }

  return [...Map.groupBy(files, scanOf).values()]
    .map((members) => ({ name: nameOf(members), files: members }))
    .sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
}

function nameOf([first, ...others]) {
  return (others.length && !VOLUME.test(first.path) && first.path.split("/")[0]) || first.path;
}
