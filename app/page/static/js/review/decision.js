// Accepting or rejecting a result, with its note and what has been done to it so far.

import { button, html, show, whileBusy } from "../dom.js";
import { title, when } from "../format.js";
import { jobUrl, statusLabel } from "../jobs/parts.js";
import { listUrl } from "../jobs/selection.js";
import { shortcuts } from "../keys.js";
import { MOST_LETTERS, readerName, setReaderName } from "../reader.js";
import { nextOpen } from "./next.js";

const revisionName = (number) => (number ? `revision ${number}` : "the model's result");

function describe({ action, revision, status, note }, before = { status: "open", note: null }) {
  if (action === "correct") return `Made ${revisionName(revision)}`;
  if (action === "undo") return `Went back to ${revisionName(revision)}`;
  if (status === before.status && note !== before.note) return "Changed the note";
  return `${status === "open" ? "Reopened" : title(status)} ${revisionName(revision)}`;
}

/** `isUnsaved` tells whether the viewer holds edits that the measurements do not have yet. */
export function decisionSection(review, isUnsaved, signal) {
  const saved = (action) => () => {
    if (isUnsaved()) throw new Error("Save or discard your edits first.");
    return action();
  };
  async function goOn(status) {
    const next = await nextOpen(review.job, signal); // while this one still has its place
    if (status) await review.decide(status);
    if (!signal.aborted) location.assign(next ? jobUrl(next) : listUrl());
  }
  const step = (label, key, action, attributes) =>
    button([label, html("kbd", { "aria-hidden": "true" }, key)], action, {
      "aria-keyshortcuts": key,
      ...attributes,
    });
  const decide = (status) => saved(() => goOn(status));
  const accept = step("Accept", "A", decide("accepted"), { class: "primary" });
  const reject = step("Reject", "R", decide("rejected"));
  const next = step("Next", "N", () => goOn());
  const link = (label, action) => button(label, saved(action), { class: "link" });
  const reopen = link("Reopen", () => review.decide("open"));
  const undo = link("Undo correction", () => review.undo());
  const state = html("span");
  const reasons = html("small", { class: "caution" });
  const history = html("ol", { class: "history muted", reversed: true });
  const name = html("input", {
    type: "text",
    maxlength: MOST_LETTERS,
    onchange: () => setReaderName(name.value),
  });
  const note = html("textarea", {
    rows: 2,
    maxlength: 2000,
    onchange: () => whileBusy(note, () => review.annotate(note.value)),
  });
  const summary = html("summary");
  let shownNote = "";

  function update() {
    const { job } = review;
    const { status, revision, reader, history: entries } = job.review;
    const by = status !== "open" && reader && [" by ", html("bdi", {}, reader)];
    show(
      state,
      status === "open" ? html("span", { class: "status" }, "Open") : [statusLabel(job), by],
      revision > 0 && ` · revision ${revision}`,
    );
    show(reasons, job.attention.join(" · "));
    show(summary, job.review.note ? html("bdi", {}, job.review.note) : "Note, reader and history");
    reopen.hidden = status === "open";
    undo.hidden = revision === 0;
    name.value = readerName();
    if (note.value.trim() === shownNote) note.value = job.review.note ?? ""; // unless it is being typed
    shownNote = job.review.note ?? "";
    const line = (entry, index) =>
      html(
        "li",
        {},
        `${describe(entry, entries[index - 1])}, ${when(entry.time)}`,
        entry.reader && [", ", html("bdi", {}, entry.reader)],
        " ",
        entry.action === "correct" &&
          entry.revision !== revision &&
          link("Restore", () => review.undo(entry.revision)),
      );
    show(history, entries.map(line).reverse());
  }
  review.addEventListener("change", update);
  update();
  shortcuts({ a: accept, r: reject, n: next }, signal);
  return html(
    "section",
    { class: "decision", "aria-label": "Review" },
    html("div", { class: "line" }, accept, reject, next),
    html("div", { class: "line" }, state, html("span", { class: "line end" }, undo, reopen)),
    reasons,
    html(
      "details",
      {},
      summary,
      html("label", {}, "Note", note),
      html("label", {}, "Reader", name),
      history,
    ),
  );
}
