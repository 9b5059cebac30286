// Sends scans two at a time. The queue outlives the start page, so browsing interrupts nothing.

import { fetchJson } from "../api.js";
import { erase } from "../jobs/parts.js";

const AT_ONCE = 2;
const MAY_HAVE_LEFT_BYTES = 2 ** 20; // since the browser last told of its progress

/** Each is { name, files, model, state: "waiting" | "sending" | "cancelling" | "failed", … }. */
export const uploads = [];
/** Fires "change", "enqueued", and "accepted" with { job, alone } once an upload is a job. */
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
  Object.assign(upload, {
    state: "sending",
    sent: 0,
    unsent: Infinity,
    stop: new AbortController(),
  });
  const body = new FormData();
  body.append("model", upload.model);
  for (const { file, path } of upload.files) body.append("file", file, path);
  try {
    const job = await fetchJson("segment", {
      method: "POST",
      body,
      headers: { "Idempotency-Key": upload.token },
      signal: upload.stop.signal,
      onUpload(sentBytes, allBytes) {
        Object.assign(upload, { sent: sentBytes / allBytes, unsent: allBytes - sentBytes });
        uploadEvents.dispatchEvent(new Event("change"));
      },
    });
    if (upload.state === "cancelling") await erase(job);
    else
      uploadEvents.dispatchEvent(
        new CustomEvent("accepted", { detail: { job, alone: upload.alone } }),
      );
    remove(upload);
  } catch (error) {
    if (upload.stop.signal.aborted) return;
    const doubt = upload.state === "cancelling" ? " Its job may have been made." : "";
    Object.assign(upload, { state: "failed", error: error.message + doubt });
    advance();
  }
}

export function enqueue(scans, model) {
  const alone = scans.length === 1 && !uploads.length;
  for (const upload of uploads) upload.alone = false;
  for (const scan of scans) {
    // The token makes "Try again" safe when only the service's answer was lost.
    const token = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const bytes = scan.files.reduce((sum, { file }) => sum + file.size, 0);
    uploads.push({ ...scan, bytes, model, alone, token, state: "waiting" });
  }
  uploadEvents.dispatchEvent(new Event("enqueued"));
  advance();
}

export function retry(upload) {
  upload.state = "waiting";
  advance();
}

/** An upload that may have arrived whole is left to become a job, which is then erased. */
export function cancel(upload) {
  if (upload.state === "sending" && Math.min(upload.unsent, upload.bytes) <= MAY_HAVE_LEFT_BYTES) {
    upload.state = "cancelling";
    return advance();
  }
  upload.stop?.abort();
  remove(upload);
}

function remove(upload) {
  uploads.splice(0, Infinity, ...uploads.filter((other) => other !== upload));
  advance();
}

// A failed upload would otherwise go without a word too.
addEventListener("beforeunload", (event) => uploads.length && event.preventDefault());
