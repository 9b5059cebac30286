// The next open result, in the order and with the search of the list that the reader came from.

import { fetchJson } from "../api.js";
import { lastSelection, query } from "../jobs/selection.js";

/** After the last one it starts again from the top. Undefined if no other is open. */
export async function nextOpen(job, signal) {
  const { search, sort } = lastSelection();
  async function first(cursor) {
    const wanted = query({ search, sort, review_status: "open", limit: 2, cursor });
    const { jobs } = await fetchJson(`jobs?${wanted}`, { signal });
    return jobs.find(({ id }) => id !== job.id);
  }
  const following = await first(job.id).catch((error) => {
    if (error.status !== 422) throw error; // this job is not among them
  });
  return following ?? first();
}
