// Numbers, times and names as people read them.

export const fixed = (value, digits) =>
  value
    .toFixed(digits)
    .replace(/^-(?=[0.]+$)/, "")
    .replace("-", "−");

export const tenths = (value) => fixed(value, 1);

export const millilitres = (value) => fixed(value, value < 1 ? 3 : value < 100 ? 2 : 0);

export const percent = (fraction) => `${Math.floor(100 * fraction)}%`;

export const megabytes = (bytes) => `${fixed(bytes / 1e6, bytes < 1e7 ? 1 : 0)} MB`;

export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const title = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const FORMAT_ENDING = /\.(zip|tar|tgz|nii|nrrd|nhdr|mha|mhd|hdr|img|z?raw)(\.(gz|bz2|xz))?$/i;

/** A file's name without the ending that names its format. */
export const stem = (name) => name.replace(FORMAT_ENDING, "");
