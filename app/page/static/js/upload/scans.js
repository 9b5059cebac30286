// Decides which of the user's files make one scan, and so one job. The service reads them.

import { folderOf, splitStudies } from "./studies.js";

const ARCHIVE = /\.(zip|tar|tgz|tar\.(gz|bz2|xz))$/i;
const VOLUME = /\.(nii|nii\.gz|nrrd|mha)$/i;
const HEADER = /\.(mhd|nhdr|hdr|hdr\.gz)$/i;
const VOXELS = /\.(raw|zraw|img)(\.gz)?$/i;
const HIDDEN = /(^|\/)(\.|__MACOSX\/|(DICOMDIR|README|LICEN[CS]E)$)/;
const SIDECAR = /\.(json|txt|md|csv|tsv|bval|bvec|xml|pdf|html?|ini|db|log|png|jpe?g)$/i;
const CHANNEL_INDEX = /_\d{4}$/;
const CHANNEL_WORD = /^(t[12][a-z]*|flair|seg)$/i;

/** A path without the ending that names its format. */
export const stem = (path) =>
  [ARCHIVE, VOLUME, HEADER, VOXELS].reduce((rest, ending) => rest.replace(ending, ""), path);

function nameOf([{ path }, ...others]) {
  let folder = others.length ? folderOf(path) : "";
  while (!others.every((other) => other.path.startsWith(folder)))
    folder = folderOf(folder.slice(0, -1));
  return folder.slice(0, -1) || path;
}

/** A volume's stem less its channel: its index, its MR sequence or else its last word. */
function caseOf(name) {
  if (CHANNEL_INDEX.test(name)) return name.replace(CHANNEL_INDEX, "");
  const folder = folderOf(name);
  const words = name.slice(folder.length).split(/[-_. ]+/);
  const others = words.filter((word) => !CHANNEL_WORD.test(word));
  return folder + (others.length < words.length ? others : words.slice(0, -1)).join("_");
}

/**
 * Resolves to [{ name, files }]. An archive or a volume is one scan, and so is each DICOM study.
 * For a model with several channels, the volumes of one case are one scan: those of one folder
 * whose names differ only in the channel.
 */
export async function groupIntoScans(all, channelCount) {
  const wanted = all.filter(({ path }) => !HIDDEN.test(path) && !SIDECAR.test(path));
  const files = wanted.length ? wanted : all; // the service says why these are no scan
  const headers = new Set(
    files.filter(({ path }) => HEADER.test(path)).map(({ path }) => stem(path)),
  );

  function scanOf({ path }, index) {
    const name = stem(path);
    const isPaired = headers.has(name) && (HEADER.test(path) || VOXELS.test(path));
    if (ARCHIVE.test(path)) return `file ${index}`;
    if (!isPaired && !VOLUME.test(path)) return `dicom ${path.slice(0, path.indexOf("/") + 1)}`;
    if (channelCount === 1) return isPaired ? `pair ${name}` : `file ${index}`;
    return `case ${caseOf(name)}`;
  }

  const groups = [...Map.groupBy(files, scanOf)].map(([key, group]) =>
    key.startsWith("dicom") ? splitStudies(group) : [group],
  );
  return (await Promise.all(groups))
    .flat()
    .map((group) => ({ name: nameOf(group), files: group }))
    .sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
}
