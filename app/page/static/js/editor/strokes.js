// The unsaved edits. They go by the scan's own indices, so they outlast the block on show.

export class Strokes {
  #done = []; // each is a list of { index, from, to }
  #undone = [];

  get canUndo() {
    return this.#done.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  add(changes) {
    if (!changes.length) return;
    this.#done.push(changes);
    this.#undone = [];
  }

  /** These three return the [index, label] pairs to draw. */
  undo() {
    this.#undone.push(this.#done.pop());
    return this.#undone.at(-1).map(({ index, from }) => [index, from]);
  }

  redo() {
    this.#done.push(this.#undone.pop());
    return this.#done.at(-1).map(({ index, to }) => [index, to]);
  }

  all() {
    const last = new Map(this.#done.flat().map(({ index, to }) => [`${index}`, [index, to]]));
    return [...last.values()];
  }

  get count() {
    return this.#done.length;
  }

  /** Forgets the first `count` strokes, or all. */
  clear(count = Infinity) {
    [this.#done, this.#undone] = [this.#done.slice(count), []];
  }
}
