// One playhead for all the clips of a query, and its controls.

const SPEEDS = [0.25, 0.5, 1, 2, 4];
const END_PAUSE_MS = 600;
const LONG_STEP = 10;

class Player {
  frame = 0;
  last = 0;
  sequelStart = Infinity; // where hindsight begins in the shortest clip
  #speed = 1;
  #rate = 1;
  #reels = [];
  #listeners = [];
  #position = 0; // in frames, with fractions
  #isPlaying = false;
  #isVisible = true;
  #request;
  #cue; // the latest seek; earlier ones that finish after it draw nothing

  constructor() {
    const play = { keys: [" "], label: "Play", run: () => this.setPlaying(!this.#isPlaying) };
    const step = (keys, way) => ({
      keys,
      repeats: true,
      run: (event) => this.goTo(this.frame + way * (event.shiftKey ? LONG_STEP : 1)),
    });
    const change = (keys, way) => ({ keys, run: () => this.#changeSpeed(way) });
    const [back, forward] = [step(["ArrowLeft", ","], -1), step(["ArrowRight", "."], 1)];
    const [slower, faster] = [change(["-", "_"], -1), change(["+", "="], 1)];
    this.actions = [
      play,
      back,
      forward,
      slower,
      faster,
      { keys: ["Home"], run: () => this.goTo(0) },
      { keys: ["End"], run: () => this.goTo(this.last) },
    ];
    this.playButton = actionButton(play, "play");
    this.marks = h("div", "marks");
    this.sequel = Object.assign(h("div", "sequel-span"), { title: "What followed" });
    this.timeline = h("div", "timeline", this.sequel, h("div", "track"), this.marks, h("div", "thumb"));
    Object.assign(this.timeline, { role: "slider", ariaLabel: "Step", ariaValueMin: 0 });
    const scrub = ({ x }) => this.goTo(Math.round(x * this.last));
    onDrag(this.timeline, { start: scrub, move: scrub });
    this.counter = h("span", "counter");
    this.speed = h("span", "speed", "1×");
    this.element = h(
      "div",
      "player",
      this.playButton,
      this.timeline,
      h("div", "cluster", bareButton(back, "Step back"), this.counter, bareButton(forward, "Step forward")),
      h("div", "cluster", bareButton(slower, "Slower"), this.speed, bareButton(faster, "Faster")),
    );
    // Scrolled out of sight, it costs nothing.
    this.observer = new IntersectionObserver((entries) => {
      this.#isVisible = entries.at(-1).isIntersecting;
      this.setPlaying(this.#isPlaying);
    });
    this.observer.observe(this.element);
  }

  load(clips) {
    this.setPlaying(false);
    this.#cue = null;
    this.#listeners = [];
    this.#reels = clips.map((clip) => clip.reel).filter(Boolean);
    this.#rate = clips[0]?.rate ?? 1;
    this.frame = this.#position = 0;
    this.last = Math.max(1, ...clips.map((clip) => clip.moments - 1));
    this.timeline.ariaValueMax = this.last;
    this.marks.replaceChildren();
    this.sequelStart = Math.min(...clips.map((clip) => clip.sequel?.start ?? Infinity));
    this.sequel.hidden = this.sequelStart > this.last;
    this.sequel.style.left = percent(this.sequelStart / this.last);
  }

  onFrame(listener) {
    this.#listeners.push(listener);
  }

  setMarks(frames) {
    this.marks.replaceChildren(
      ...frames.map((frame) => {
        const mark = h("span", "mark");
        mark.style.left = percent(frame / this.last);
        return mark;
      }),
    );
  }

  goTo(frame) {
    this.setPlaying(false);
    this.#position = clamp(frame, 0, this.last);
    return this.#draw(this.#position);
  }

  setPlaying(isPlaying) {
    this.#isPlaying = isPlaying;
    this.playButton.lastChild.textContent = isPlaying ? "Pause" : "Play";
    cancelAnimationFrame(this.#request);
    let before;
    const tick = (now) => {
      this.#advance(Math.min(now - (before ?? now), 100)); // a hidden tab gets no ticks
      before = now;
      this.#request = requestAnimationFrame(tick);
    };
    if (isPlaying && this.#isVisible) this.#request = requestAnimationFrame(tick);
  }

  close() {
    this.load([]);
    this.observer.disconnect();
  }

  #advance(ms) {
    if (this.#cue) return; // wait for the slowest reel, so that the clips stay in step
    const framesPerMs = (this.#rate * this.#speed) / 1000;
    this.#position += ms * framesPerMs;
    if (this.#position > this.last + 1 + END_PAUSE_MS * framesPerMs) this.#position = 0;
    const frame = Math.min(Math.floor(this.#position), this.last);
    if (frame !== this.frame) this.#draw(frame);
  }

  async #draw(frame) {
    this.frame = frame;
    const cue = (this.#cue = Promise.all(this.#reels.map((reel) => reel.cue(frame))));
    await cue;
    if (cue !== this.#cue) return;
    this.#cue = null;
    this.timeline.style.setProperty("--pl-at", percent(frame / this.last));
    this.timeline.ariaValueNow = frame;
    this.counter.textContent = `${frame} / ${this.last}`;
    this.#listeners.forEach((listener) => listener(frame));
  }

  #changeSpeed(way) {
    this.#speed = SPEEDS[clamp(SPEEDS.indexOf(this.#speed) + way, 0, SPEEDS.length - 1)];
    this.speed.textContent = `${this.#speed}×`;
  }
}

// Keys that jump between the frames that `frames()` lists in order.
function jumpActions(player, frames) {
  const jump = (key, find) => ({ keys: [key], run: () => player.goTo(find(frames()) ?? player.frame) });
  return [
    jump("j", (all) => all.findLast((frame) => frame < player.frame)),
    jump("k", (all) => all.find((frame) => frame > player.frame)),
  ];
}
