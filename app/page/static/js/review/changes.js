// Sends a reader's changes to one result, one at a time and each on the version that they saw.

import { fetchJson, sendJson } from "../api.js";
import { reader } from "../reader.js";

/** `job` is always the latest that is known. It fires "change" with { revised, stale }. */
export class Review extends EventTarget {
  #last = null;

  constructor(job) {
    super();
    this.job = job;
  }

  /** Where one of the job's files is, in the revision on show. */
  url(name, query = {}) {
    const { id, review } = this.job;
    return `jobs/${id}/${name}?${new URLSearchParams({ ...query, revision: review.revision })}`;
  }

  decide = (status) => this.#send("PATCH", "review", { status, reader: reader() });

  // A remark must not put its writer's name to another reader's decision.
  annotate = (note) => this.#send("PATCH", "review", { note });

  paint = (voxels) => this.#send("PATCH", "mask", { voxels, reader: reader() });

  overrule = (overrides) => this.#send("PATCH", "review", { overrides, reader: reader() });

  undo = (revision) => this.#send("POST", "undo", { revision, reader: reader() }, true);

  /** A change that waits behind one that fails is dropped with it. */
  #send(method, name, fields, changesMask = false) {
    const send = async () => {
      const { id, review } = this.job;
      try {
        const body = { ...fields, version: review.version };
        this.#take(await sendJson(method, `jobs/${id}/${name}`, body), changesMask);
      } catch (error) {
        if (error.status !== 409) throw error;
        this.#take(await fetchJson(`jobs/${id}`), true);
        throw new Error(`${error.message} Theirs is shown now; check it, and try again.`);
      }
    };
    const turn = (this.#last ?? Promise.resolve()).then(send);
    this.#last = turn;
    return turn.finally(() => this.#last === turn && (this.#last = null));
  }

  /** `stale` says that the viewer's mask may no longer be the job's. */
  #take(job, changesMask) {
    const revised = job.review.revision !== this.job.review.revision;
    this.job = job;
    const detail = { revised, stale: revised && changesMask };
    this.dispatchEvent(new CustomEvent("change", { detail }));
  }
}
