// Choosing a model and handing over scans.

import { fetchBlob } from "../api.js";
import { alertUser, button, html, show, whileBusy } from "../dom.js";
import { count } from "../format.js";
import { jobUrl, syntheticBadge } from "../jobs/parts.js";
import { modelSelect } from "../models.js";
import { patiently } from "../poll.js";
import { chosenFiles, droppedFiles } from "./files.js";
import { pendingUploads } from "./pending.js";
import { enqueue, uploadEvents } from "./queue.js";
import { groupIntoScans } from "./scans.js";

const SAMPLE = "sample.nii.gz";

function picker(label, attributes, take) {
  const input = html("input", { type: "file", multiple: true, hidden: true, ...attributes });
  input.onchange = () => {
    whileBusy(input, () => take(chosenFiles(input)));
    input.value = "";
  };
  return [button(label, () => input.click()), input];
}

function dropZone(take) {
  const zone = html(
    "div",
    {
      class: "drop",
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop(event) {
        zone.classList.remove("over");
        whileBusy(zone, () => droppedFiles(event.dataTransfer).then(take));
      },
    },
    html("strong", {}, "Drop scans here"),
    html("p", { class: "muted" }, "NIfTI, NRRD, zips or DICOM folders"),
    html(
      "div",
      { class: "line" },
      picker("Choose files", {}, take),
      picker("Choose a folder", { webkitdirectory: true }, take),
    ),
  );
  return zone;
}

function sampleButton(model) {
  async function run() {
    const file = await fetchBlob("demo/sample");
    enqueue([{ name: SAMPLE, files: [{ file, path: SAMPLE }] }], model);
  }
  return button("Run the sample scan", run, { class: "primary" });
}

// Files that are not uploads yet. Like those, they outlast the start page. Each drop has its own
// list, since two drops may use the same names.
const held = [];

function leftOut(drops, scans) {
  const sent = new Set(scans.flatMap(({ files }) => files));
  const names = drops.flat().flatMap((each) => (sent.has(each) ? [] : each.path.split("/").at(-1)));
  const listed = `${names.slice(0, 3).join(", ")}${names.length > 3 ? " and others" : ""}`;
  if (!scans.length) return `No scan was found among ${count(names.length, "file")}: ${listed}.`;
  return names.length > 0 && `Left out ${count(names.length, "file")} of no scan: ${listed}.`;
}

export async function showUpload(section, signal) {
  const { models, default: standard, demo } = await patiently("models", signal);
  const about = html("p", { class: "muted about" });
  const waiting = html("div", { class: "notice line", role: "status" });
  const select = modelSelect(models, [sessionStorage.getItem("model"), standard]);
  const chosen = () => models.find(({ name }) => name === select.value);

  async function start() {
    if (!chosen()) {
      const ask = html("span", {}, `Choose a model for ${count(held.flat().length, "file")}.`);
      show(waiting, ask, button("Start", start, { class: "primary" }));
      return select.focus();
    }
    const [drops, { name }] = [held.splice(0), chosen()];
    show(waiting);
    try {
      const scans = await Promise.all(drops.map((files) => groupIntoScans(files, name)));
      show(waiting, leftOut(drops, scans.flat()));
      if (scans.flat().length) enqueue(scans.flat(), name);
    } catch (error) {
      held.unshift(...drops);
      if (signal.aborted) alertUser(`Your files were not sent. ${error.message}`);
      const discard = () => {
        held.length = 0;
        show(waiting);
      };
      show(
        waiting,
        html("span", {}, error.message),
        button("Try again", start, { class: "primary" }),
        button("Dismiss", discard, { class: "quiet" }),
      );
    }
  }
  function take(files) {
    if (!files.length) throw new Error("There are no files in what you dropped.");
    held.push(files);
    return start();
  }
  function describe() {
    show(about, chosen()?.synthetic && syntheticBadge(), chosen()?.description);
  }

  select.onchange = () => {
    sessionStorage.setItem("model", select.value);
    describe();
  };
  describe();
  uploadEvents.addEventListener(
    "accepted",
    ({ detail }) => detail.alone && location.assign(jobUrl(detail.job)),
    { signal },
  );
  show(
    section,
    html("h1", {}, "Segment a scan"),
    html("label", {}, "Model", select),
    about,
    waiting,
    dropZone(take),
    demo && sampleButton(standard),
    pendingUploads(signal),
  );
  if (held.length) await start();
}
