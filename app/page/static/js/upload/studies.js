// Tells the studies in one folder apart, so that a cohort becomes a job per study.

const HEADER_BYTES = 65536;
const FILES_TRIED = 3;
// (0020,000D) Study Instance UID, with or without its value representation, then its length.
const STUDY_UID = /\x20\0\r\0(?:UI[^]\0|[^]\0\0\0)([\d.]+)/;

async function studyOf(files) {
  for (const { file } of files.slice(0, FILES_TRIED)) {
    const found = new TextDecoder("latin1")
      .decode(await file.slice(0, HEADER_BYTES).arrayBuffer())
      .match(STUDY_UID);
    if (found) return found[1];
  }
  return null;
}

export const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);

/** Splits DICOM files into lists, one for each study. The files of one subfolder stay together. */
export async function splitStudies(files) {
  const folders = [...Map.groupBy(files, ({ path }) => folderOf(path)).values()];
  const uids = await Promise.all(folders.map(studyOf));
  if (new Set(uids.filter(Boolean)).size < 2) return [files];
  return [...Map.groupBy(folders, (_, index) => uids[index]).values()].map((study) => study.flat());
}
