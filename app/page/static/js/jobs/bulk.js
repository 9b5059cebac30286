// What can be done to all the ticked jobs at once.

import { sendJson } from "../api.js";
import { button, html, show } from "../dom.js";
import { count } from "../format.js";
import { reader } from "../reader.js";
import { cancel, erase, isActive } from "./parts.js";

/** `ticked` maps ids to jobs as they were last shown. A job that was acted on leaves it. */
export function bulkActions(ticked, refresh) {
  const total = html("span");
  const updates = [];

  function action(label, suits, prepare) {
    const jobs = () => [...ticked.values()].filter(suits);
    async function run() {
      const [chosen, failures] = [jobs(), []];
      const act = prepare(chosen);
      for (const job of act ? chosen : []) {
        try {
          await act(job);
          ticked.delete(job.id);
        } catch (error) {
          if (error.status === 404) ticked.delete(job.id);
          failures.push(`${job.name}: ${error.message}`);
        }
      }
      await refresh();
      if (failures.length)
        throw new Error(`${count(failures.length, "job")} failed. ${failures[0]}`);
    }
    const element = button(label, run);
    updates.push(() => (element.hidden = !jobs().length));
    return element;
  }
  const decide = (label, status) =>
    action(
      label,
      ({ review }) => review && review.status !== status,
      () => {
        const decision = { status, reader: reader() };
        return ({ id, review: { version } }) =>
          sendJson("PATCH", `jobs/${id}/review`, { ...decision, version });
      },
    );
  const sure = (jobs) =>
    confirm(
      `Delete ${count(jobs.length, "job")}, with the scans and results? This cannot be undone.`,
    );
  function clear() {
    ticked.clear();
    return refresh();
  }

  const element = html(
    "div",
    { class: "line bulk card", role: "toolbar", "aria-label": "Selected jobs", hidden: true },
    total,
    decide("Accept", "accepted"),
    decide("Reject", "rejected"),
    decide("Reopen", "open"),
    action("Cancel", isActive, () => cancel),
    action("Delete", Boolean, (jobs) => sure(jobs) && erase),
    button("Clear", clear, { class: "quiet end" }),
  );
  function update() {
    element.hidden = !ticked.size;
    show(total, `${count(ticked.size, "job")} selected`);
    for (const each of updates) each();
  }
  return { element, update };
}
