// Shows the view that the URL names: "#/jobs/ID" is one job, and anything else is the start page.

import { alertUser, html, setTitle, show } from "./dom.js";
import { showJob } from "./jobs/job.js";
import { showJobs } from "./jobs/list.js";
import { mayLeave } from "./leaving.js";
import { showUpload } from "./upload/panel.js";
import { showUploadSummary } from "./upload/pending.js";

const main = document.querySelector("main");
let leave = new AbortController();

async function showStart(signal) {
  const upload = html("section", { class: "upload", "aria-label": "Upload" });
  const jobs = html("section", { "aria-label": "Jobs" });
  setTitle("Scans");
  show(main, html("div", { class: "start" }, upload, jobs));
  await Promise.all([showUpload(upload, signal), showJobs(jobs, signal)]);
}

async function route() {
  leave.abort();
  leave = new AbortController();
  const { signal } = leave;
  const id = location.hash.match(/^#\/jobs\/([\w-]+)$/)?.[1];
  alertUser();
  setTitle();
  show(main);
  try {
    await (id ? showJob(main, id, signal) : showStart(signal));
  } catch (error) {
    if (!signal.aborted) alertUser(error.message);
  }
}

addEventListener("hashchange", ({ oldURL }) => {
  if (!mayLeave()) return history.pushState(null, "", oldURL);
  route();
  main.focus();
});
// Left alone, the browser would leave the page to open a file dropped beside the target.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
showUploadSummary(document.getElementById("uploads"));
route();
