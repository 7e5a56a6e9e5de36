// Frames stay compressed, and only a few past the playhead are decoded, however long the clip is.

const DECODED_AHEAD = 6;
const KEPT_QUERIES = 8;
const SHARP_BELOW = 200; // narrower frames are enlarged without smoothing

class Reel {
  #files = [];
  #decoded = new Map(); // frame -> {bitmap, ready}

  constructor(buffer, frameBytes) {
    let offset = buffer.byteOffset;
    for (const length of frameBytes) {
      this.#files.push(new Uint8Array(buffer.buffer, offset, length));
      offset += length;
    }
  }

  // Resolves once `frame` can be drawn. Past its end, a reel holds its last frame.
  cue(frame) {
    const length = this.#files.length;
    const first = Math.min(frame, length - 1);
    const wanted = Array.from({ length: DECODED_AHEAD }, (_, ahead) => (first + ahead) % length);
    this.release(wanted);
    for (const index of wanted) {
      if (!this.#decoded.has(index)) this.#decoded.set(index, this.#decode(index));
    }
    return this.#decoded.get(first).ready;
  }

  bitmap(frame) {
    return this.#decoded.get(Math.min(frame, this.#files.length - 1))?.bitmap;
  }

  release(kept = []) {
    for (const [index, entry] of this.#decoded) {
      if (kept.includes(index)) continue;
      entry.ready.then(() => entry.bitmap.close());
      this.#decoded.delete(index);
    }
  }

  #decode(index) {
    const entry = {};
    entry.ready = createImageBitmap(new Blob([this.#files[index]])).then((bitmap) => (entry.bitmap = bitmap));
    return entry;
  }
}

// The media of the query on screen, of the next few, and of the last few.
class Shelf {
  #entries = new Map(); // key -> {items, reels, problem}, least recently wanted first
  #wanted = [];

  get(key) {
    return this.#entries.get(key);
  }

  // Returns the keys that the kernel has yet to send.
  want(keys) {
    this.#wanted = keys;
    for (const [key, entry] of [...this.#entries]) {
      if (!keys.includes(key)) entry.reels.forEach((reel) => reel.release());
      else if (this.#entries.delete(key)) this.#entries.set(key, entry);
    }
    this.#cueNext();
    return keys.filter((key) => !this.#entries.has(key));
  }

  put({ key, items = [], problem }, buffers) {
    if (this.#entries.has(key)) return;
    const withReels = items.map((item, index) => ({
      ...item,
      reel: item.frameBytes?.length ? new Reel(buffers[index], item.frameBytes) : null,
    }));
    const reels = withReels.map((item) => item.reel).filter(Boolean);
    this.#entries.set(key, { items: withReels, reels, problem });
    for (const old of this.#entries.keys()) {
      if (this.#entries.size > KEPT_QUERIES && !this.#wanted.includes(old)) this.#entries.delete(old);
    }
    this.#cueNext();
  }

  #cueNext() {
    this.get(this.#wanted[1])?.reels.forEach((reel) => reel.cue(0));
  }
}
