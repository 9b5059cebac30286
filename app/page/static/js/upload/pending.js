// The uploads that are not jobs yet: waiting, on their way, or refused.

import { arrange, button, html, show } from "../dom.js";
import { count, megabytes, percent, title } from "../format.js";
import { cancel, retry, uploadEvents, uploads } from "./queue.js";

function row(upload) {
  const size = `${count(upload.files.length, "file")}, ${megabytes(upload.bytes)}`;
  const bar = html("progress", { "aria-label": "Upload progress" });
  const detail = html("p");
  const again = button("Try again", () => retry(upload), { class: "quiet" });
  const stop = button("", () => cancel(upload), { class: "quiet" });
  const name = html("bdi", { class: "name", title: upload.name }, upload.name);

  function update() {
    const failed = upload.state === "failed";
    bar.value = upload.sent ?? 0;
    bar.hidden = failed;
    again.hidden = !failed;
    detail.className = failed ? "failure" : "muted";
    stop.textContent = failed ? "Dismiss" : "Cancel";
    stop.disabled = upload.state === "cancelling";
    const state =
      upload.state === "sending" ? `Uploading ${percent(bar.value)}` : title(upload.state);
    show(detail, failed ? upload.error : `${state} · ${size}`);
  }
  return {
    element: html("li", {}, html("div", { class: "line" }, name, again, stop), bar, detail),
    update,
  };
}

/** Keeps a line that every view shows, so that no upload fails unseen. */
export function showUploadSummary(element) {
  uploadEvents.addEventListener("change", () => {
    const failed = uploads.filter(({ state }) => state === "failed").length;
    const text = failed
      ? `${count(failed, "upload")} failed`
      : uploads.length && `${count(uploads.length, "upload")} to go`;
    element.className = failed ? "failure" : "muted";
    if (element.textContent !== (text || "")) show(element, text);
  });
}

export function pendingUploads(signal) {
  const list = html("ul", { class: "pending", "aria-label": "Uploads" });
  let rows = new Map();
  function update() {
    rows = new Map(uploads.map((upload) => [upload, rows.get(upload) ?? row(upload)]));
    for (const each of rows.values()) each.update();
    arrange(
      list,
      [...rows.values()].map(({ element }) => element),
    );
  }
  uploadEvents.addEventListener("change", update, { signal });
  update();
  return list;
}
