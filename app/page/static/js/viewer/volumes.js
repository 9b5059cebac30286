// Fetches what the viewer shows: a reduced preview of the scan, or a block of its own voxels.

import { fetchBlob } from "../api.js";

const BLOCK_SIDE = 192;

let early = new Map(); // the next result's previews, by URL

/** Each source has `fetch(name)`, for "scan", "mask" or "uncertainty". */
export function previewOf(review, signal) {
  const urls = urlsOf((name) => review.url(`preview_${name}`));
  return {
    fetch: async (name) => (await early.get(urls[name])) ?? fetchBlob(urls[name], { signal }),
  };
}

export function fetchEarly(review) {
  const urls = ["scan", "mask"].map((name) => review.url(`preview_${name}`));
  early = new Map(urls.map((url) => [url, early.get(url) ?? fetchBlob(url).catch(() => null)]));
}

/** The voxels around a place. `start` is the scan's index of the first. */
export function blockAround(review, lps, signal) {
  const { scan } = review.job.result;
  const size = scan.shape_xyz.map((side) => Math.min(side, BLOCK_SIDE));
  const start = indexAt(scan, lps).map((index, axis) =>
    Math.max(0, Math.min(index - BLOCK_SIDE / 2, scan.shape_xyz[axis] - size[axis])),
  );
  const urls = urlsOf((name) => review.url(`voxels/${name}`, { box: [...start, ...size] }));
  return { start, fetch: (name) => fetchBlob(urls[name], { signal }) };
}

export function indexAt({ affine_lps_mm: rows }, lps) {
  const affine = new DOMMatrix([0, 1, 2, 3].flatMap((column) => rows.map((row) => row[column])));
  const { x, y, z } = affine.inverse().transformPoint(new DOMPoint(...lps));
  return [x, y, z].map(Math.round);
}

// Taken at once, so that all three are of one revision.
const urlsOf = (url) =>
  Object.fromEntries(["scan", "mask", "uncertainty"].map((name) => [name, url(name)]));
