// Sends scans two at a time. The queue outlives the start page, so browsing interrupts nothing.

import { fetchJson } from "../api.js";

const AT_ONCE = 2;

/** Each is { name, files, model, state: "waiting" | "sending" | "failed", sent, error }. */
export const uploads = [];
/** Fires "change", and "accepted" with { job, alone } once an upload has become a job. */
export const uploadEvents = new EventTarget();

function advance() {
  const sending = uploads.filter(({ state }) => state === "sending").length;
  uploads
    .filter(({ state }) => state === "waiting")
    .slice(0, AT_ONCE - sending)
    .forEach(send);
  uploadEvents.dispatchEvent(new Event("change"));
}

async function send(upload) {
  Object.assign(upload, { state: "sending", sent: 0, stop: new AbortController() });
  const body = new FormData();
  body.append("model", upload.model);
  for (const { file, path } of upload.files) body.append("file", file, path);
  try {
    const job = await fetchJson("segment", {
      method: "POST",
      body,
      headers: { "Idempotency-Key": upload.token },
      signal: upload.stop.signal,
      onUpload(fraction) {
        upload.sent = fraction;
        uploadEvents.dispatchEvent(new Event("change"));
      },
    });
    remove(upload);
    uploadEvents.dispatchEvent(
      new CustomEvent("accepted", { detail: { job, alone: upload.alone } }),
    );
  } catch (error) {
    Object.assign(upload, { state: "failed", error: error.message });
    advance();
  }
}

export function enqueue(scans, model) {
  const alone = scans.length === 1 && !uploads.length;
  for (const upload of uploads) upload.alone = false;
  for (const scan of scans) {
    // The token makes "Try again" safe when only the service's answer was lost.
    const token = crypto.getRandomValues(new Uint32Array(4)).join("-");
    uploads.push({ ...scan, model, alone, token, state: "waiting" });
  }
  advance();
}

export function retry(upload) {
  upload.state = "waiting";
  advance();
}

export function remove(upload) {
  upload.stop?.abort();
  uploads.splice(0, Infinity, ...uploads.filter((other) => other !== upload));
  advance();
}

addEventListener("beforeunload", (event) => {
  if (uploads.some(({ state }) => state !== "failed")) event.preventDefault();
});
