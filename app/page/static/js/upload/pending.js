// The uploads that are not jobs yet: waiting, on their way, or refused.

import { arrange, button, html, show } from "../dom.js";
import { count, megabytes, percent } from "../format.js";
import { remove, retry, uploadEvents, uploads } from "./queue.js";

function row(upload) {
  const bytes = upload.files.reduce((sum, { file }) => sum + file.size, 0);
  const size = `${count(upload.files.length, "file")}, ${megabytes(bytes)}`;
  const bar = html("progress", { "aria-label": "Upload progress" });
  const detail = html("p");
  const again = button("Try again", () => retry(upload), { class: "quiet" });
  const cancel = button("", () => remove(upload), { class: "quiet" });
  const name = html("bdi", { class: "name", title: upload.name }, upload.name);

  function update() {
    const failed = upload.state === "failed";
    bar.value = upload.sent ?? 0;
    bar.hidden = failed;
    again.hidden = !failed;
    detail.className = failed ? "failure" : "muted";
    cancel.textContent = failed ? "Dismiss" : "Cancel";
    const state = upload.state === "waiting" ? "Waiting" : `Uploading ${percent(bar.value)}`;
    show(detail, failed ? upload.error : `${state} · ${size}`);
  }
  return {
    element: html("li", {}, html("div", { class: "line" }, name, again, cancel), bar, detail),
    update,
  };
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
