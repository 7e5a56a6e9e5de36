// One episode, fetched a chunk of steps at a time. To the player it is a reel.

const KEPT_CHUNKS = 8;

class Chunks {
  #size;
  #fetch;
  #loaded = new Map(); // chunk number -> {steps, reel, …}, oldest first
  #wanted = 0;
  #waiting = null; // the latest cue that is not yet met
  summary = null;

  // `fetch` is called whenever `missing` may have changed.
  constructor(size, fetch) {
    this.#size = size;
    this.#fetch = fetch;
  }

  // The chunk to ask for next: the playhead's, or else the one after it.
  get missing() {
    const last = Math.floor((this.summary?.length ?? 0) / this.#size);
    return [this.#wanted, this.#wanted + 1].find((number) => number <= last && !this.#loaded.has(number));
  }

  cue(step) {
    this.#wanted = Math.floor(step / this.#size);
    return new Promise((resolve) => {
      this.#waiting = { step, resolve };
      this.#meet();
      this.#fetch();
    });
  }

  put(chunk, buffers) {
    if (this.#loaded.has(chunk.chunk)) return;
    this.summary ??= chunk.summary;
    const reel = chunk.frameBytes?.length ? new Reel(buffers[0], chunk.frameBytes) : null;
    this.#loaded.set(chunk.chunk, { ...chunk, reel });
    for (const number of this.#loaded.keys()) {
      if (this.#loaded.size > KEPT_CHUNKS && number !== this.#wanted) this.#loaded.delete(number);
    }
    this.#meet();
  }

  // What to show for a step that has been cued.
  at(step) {
    const { steps, reel, size, remark, problem } = this.#loaded.get(Math.floor(step / this.#size));
    const offset = step % this.#size;
    return { step: steps?.[offset], bitmap: reel?.bitmap(offset), size, remark, problem };
  }

  close() {
    this.#loaded.forEach((chunk) => chunk.reel?.release());
  }

  #meet() {
    const chunk = this.#loaded.get(this.#wanted);
    if (!chunk || !this.#waiting) return;
    this.#loaded.forEach((other) => other !== chunk && other.reel?.release());
    this.#waiting.resolve(chunk.reel?.cue(this.#waiting.step % this.#size));
    this.#waiting = null;
  }
}
