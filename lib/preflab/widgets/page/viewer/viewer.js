// Choosing an episode, and asking the kernel for its steps.

const STALLED =
  "The kernel is not answering. If it is busy, wait. If it stopped or was restarted, choose Run > Run All Cells.";

class Viewer {
  #contents;
  #task = 0;
  #episode = 0;
  #chunks = null;
  #player = new Player();
  #view = new StepView();
  #facts = h("span", "progress");
  #goal = h("div", "goal text");
  #error = Object.assign(h("div", "notice error text"), { role: "alert", hidden: true });
  #tasks = Object.assign(h("select", "field"), { ariaLabel: "Task" });
  #number = Object.assign(h("input", "field"), { type: "number", min: 0, ariaLabel: "Episode" });
  #count = h("span");

  constructor(model) {
    const { tasks, episode } = (this.#contents = model.get("_contents"));
    const player = this.#player;
    const turn = (key, way) => ({ keys: [key], run: () => this.#open(this.#task, this.#episode + way) });
    const [previous, next] = [turn("ArrowUp", -1), turn("ArrowDown", 1)];
    this.#tasks.append(...tasks.map(({ name }) => new Option(name)));
    this.#tasks.addEventListener("change", () => {
      this.#open(this.#tasks.selectedIndex, this.#episode);
      this.root.focus({ preventScroll: true });
    });
    this.#number.addEventListener("change", () => this.#open(this.#task, Math.round(this.#number.value)));
    this.invalidLegend = legendEntry(["j", "k"], "previous, next invalid reply");
    this.root = h(
      "div",
      "root viewer",
      h(
        "header",
        "header",
        h("div", "question text", tasks.length > 1 ? this.#tasks : tasks[0].name),
        h("div", "who", this.#facts),
        h(
          "div",
          "cluster",
          h("label", "picker", "Episode", this.#number, this.#count),
          bareButton(previous, "Previous episode"),
          bareButton(next, "Next episode"),
        ),
      ),
      h("div", "body", player.element, this.#error, this.#goal, this.#view.element),
      h(
        "footer",
        "footer",
        focusCue(),
        legendEntry(["Home", "End"], "first, last step"),
        this.invalidLegend,
        legendEntry(["Escape"], "leave"),
      ),
    );
    Object.assign(this.root, { role: "application", ariaLabel: "Episode viewer" });
    listenForKeys(this.root, () => [
      ...player.actions,
      ...jumpActions(player, () => this.#chunks.summary?.invalid ?? []),
      previous,
      next,
      { keys: ["Escape"], run: () => leave(this.root) },
    ]);
    this.kernel = new KernelLink(model, {
      onState: (message, details) => this.#take(message, details),
      onStall: () => say(this.#error, STALLED),
    });
    this.#open(0, episode);
  }

  close() {
    this.kernel.close();
    this.#player.close();
    this.#chunks.close();
  }

  #open(task, episode) {
    const { tasks, chunkSteps } = this.#contents;
    const last = tasks[task].episodes - 1;
    this.#number.max = last;
    this.#number.value = episode = clamp(episode, 0, last);
    if (this.#chunks && task === this.#task && episode === this.#episode) return;
    [this.#task, this.#episode] = [task, episode];
    this.#count.textContent = `(0–${last.toLocaleString("en")})`;
    this.#facts.textContent = "Loading…";
    this.root.dataset.status = "loading";
    this.#player.load([]);
    this.#chunks?.close();
    this.#chunks = new Chunks(chunkSteps, () => this.#fetch());
    this.#fetch();
  }

  // One request at a time, so that a drag along the timeline leaves no queue behind it.
  #fetch() {
    const chunk = this.#chunks.missing;
    if (chunk === undefined || this.kernel.isWaiting) return;
    this.kernel.request({ type: "chunk", task: this.#task, episode: this.#episode, chunk });
  }

  #take(message, { reply, buffers }) {
    if (reply && this.#error.textContent === STALLED) say(this.#error, "");
    if (message.type === "chunk" && message.task === this.#task && message.episode === this.#episode) {
      const isFirst = !this.#chunks.summary;
      this.#chunks.put(message, buffers);
      if (isFirst && message.summary) this.#begin(message.summary);
      else if (isFirst) this.#fail(message.problem);
    }
    this.#fetch();
  }

  #begin(summary) {
    const [chunks, player] = [this.#chunks, this.#player];
    const { length, rate, goal, actor, outcome, invalid } = summary;
    const facts = [
      actor,
      counted(length, "step"),
      summary.return && `return ${summary.return}`,
      outcome,
      invalid.length && counted(invalid.length, "invalid reply", "invalid replies"),
    ];
    this.#facts.textContent = facts.filter(Boolean).join(" · ");
    say(this.#goal, goal);
    this.invalidLegend.hidden = !invalid.length;
    this.#view.reset();
    player.load([{ reel: chunks, rate, moments: length + 1 }]);
    player.setMarks(invalid);
    player.onFrame((frame) => {
      const shown = chunks.at(frame);
      say(this.#error, shown.problem ?? "");
      this.#view.element.hidden = !shown.step;
      if (shown.step) this.#view.show(shown, summary, frame === length);
      this.root.dataset.status = "shown";
    });
    player.goTo(0);
  }

  #fail(problem) {
    say(this.#error, problem);
    say(this.#goal, "");
    this.#facts.textContent = "";
    this.#view.element.hidden = true;
    this.root.dataset.status = "problem";
  }
}

export default {
  render({ model, el }) {
    const viewer = new Viewer(model);
    el.append(viewer.root);
    return () => viewer.close();
  },
};
