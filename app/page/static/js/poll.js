// Repeats a request for as long as a view is open, riding out a restart of the service.

import { fetchJson } from "./api.js";
import { alertUser } from "./dom.js";

const RETRY_MS = 2000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs `step` until it returns no delay (in milliseconds), or until `signal` aborts. */
export async function poll(step, signal) {
  let failing = false;
  while (!signal.aborted) {
    let delay = RETRY_MS;
    try {
      delay = await step();
      if (failing) alertUser();
      failing = false;
    } catch (error) {
      if (!(error.status === 0 || error.status >= 500)) throw error;
      failing = true;
      alertUser(`${error.message} Trying again…`);
    }
    if (delay === undefined) return;
    await sleep(delay);
  }
}

/** Fetches JSON that a view cannot do without, however long the service is away. */
export async function patiently(path, signal) {
  let answer;
  await poll(async () => void (answer = await fetchJson(path, { signal })), signal);
  signal.throwIfAborted();
  return answer;
}
