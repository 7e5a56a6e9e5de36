// Shows what the kernel says is current, and sends it what the annotator does.

// An answer sooner than this is the second half of a double press, meant for the query before.
const SHORTEST_LOOK_MS = 300;
const HINT_MS = 4000;
const STALLED =
  "The kernel is not answering, so nothing is being saved. If it is busy, wait. " +
  "If it stopped or was restarted, run this cell again: you will carry on where you stopped.";

class App {
  #state = null;
  #form = {};
  #shownAt = 0;
  #unsent = null; // the marks and note on the waiting query, kept while looking back
  #earlyTimer;
  #hintTimer;
  #shelf = new Shelf();
  #player = new Player();

  constructor(model) {
    const task = (this.task = model.get("_task"));
    const ask = (type, key, label) => ({ keys: [key], label, run: () => this.#request({ type }) });
    this.commands = {
      skip: { keys: ["s"], label: "Skip", run: () => this.#submit("skip") },
      undo: ask("undo", "u", "Undo"),
      back: ask("back", "b", "Back"),
      forward: ask("forward", "f", "Forward"),
    };
    const toggle = () => this.layout.instructions.toggleAttribute("hidden");
    if (task.instructions) this.commands.instructions = { keys: ["i"], label: "Instructions", run: toggle };
    if (task.examples) this.commands.examples = ask("examples", "e", "Examples");
    if (task.canRetrain) this.commands.retrain = ask("retrain", "r", "Retrain");
    this.layout = new Layout(task, this.commands, this.#player.element);
    listenForKeys(this.layout.root, () => this.#actions());
    this.kernel = new KernelLink(model, {
      onState: (state, details) => this.#takeState(state, details),
      onMedia: (message, buffers) => this.#takeMedia(message, buffers),
      onStall: () => say(this.layout.error, STALLED),
    });
    this.#showNothing("loading", "Connecting to the kernel…");
    this.kernel.request({ type: "hello" });
  }

  close() {
    this.kernel.close();
    this.#player.close();
    this.#shelf.want([]);
  }

  #actions() {
    const { buttons, note, root, stage } = this.layout;
    return [
      ...(this.#form.actions ?? []),
      ...(this.#form.viewActions ?? []),
      ...(this.#player.element.hidden ? [] : this.#player.actions),
      ...scrollActions(stage),
      ...Object.keys(this.commands)
        .filter((name) => !buttons[name].disabled)
        .map((name) => this.commands[name]),
      { keys: ["n"], run: () => note.focus({ preventScroll: true }) },
      { keys: ["Escape"], run: () => leave(root) },
    ];
  }

  #takeState(state, { reply, lostAnswer }) {
    const { layout } = this;
    const before = this.#state;
    const isNew = state.turn !== before?.turn;
    if (!before) layout.instructions.hidden = !this.task.instructions || state.answered > 0;
    if (isNew && before?.mode === "ask" && reply !== "answer") {
      this.#unsent = { key: before.keys[0], value: this.#form.draft?.(), note: layout.note.value };
    }
    this.#state = state;
    layout.showState(state);
    const error = state.error || (lostAnswer && !isNew ? "Your answer did not arrive. Give it again." : "");
    if (reply || isNew) say(layout.error, reply ? error : "");
    const missing = this.#shelf.want(state.keys);
    if (isNew) this.#begin();
    if (missing.length) this.kernel.tell({ type: "want", keys: missing });
  }

  #takeMedia(message, buffers) {
    this.#shelf.put(message, buffers);
    const isLoading = this.layout.root.dataset.status === "loading";
    if (isLoading && message.key === this.#state?.keys[0]) this.#showQuery();
  }

  #begin() {
    const state = this.#state;
    if (state.mode === "ask" && this.#unsent?.key === state.keys[0]) {
      Object.assign(state, { value: this.#unsent.value ?? state.value, note: this.#unsent.note });
      this.#unsent = null;
    }
    this.layout.note.value = state.mode === "example" ? "" : (state.note ?? "");
    this.layout.root.dataset.turn = state.turn;
    this.#hint("");
    if (state.mode !== "done") return this.#showQuery();
    const look = { keys: ["Enter"], label: "Look for more", run: () => this.#request({ type: "hello" }) };
    this.#showNothing("done", "All done", "Nothing is left for you, and every answer is saved.", look);
  }

  #showNothing(status, title, detail, action) {
    this.#player.load([]);
    this.#form = { actions: action ? [action] : [] };
    this.layout.showPlaceholder(title, detail, action && actionButton(action, "choice primary"));
    this.#setStatus(status);
    if (status === "loading" && this.#state) {
      // The last query's controls keep their place, so that the page does not jump.
      this.layout.form.inert = true;
      const answerKeys = [..."0123456789t", "Enter"];
      this.#form.actions.push({ keys: answerKeys, run: () => this.#submit(null) });
    } else {
      this.#player.element.hidden = true;
      this.layout.form.replaceChildren();
      this.layout.legend.replaceChildren();
    }
  }

  async #showQuery() {
    const { layout, task } = this;
    const [state, player] = [this.#state, this.#player];
    const media = this.#shelf.get(state.keys[0]);
    const locked = state.mode === "example";
    const next = { keys: ["Enter"], label: "Continue", run: () => this.#request({ type: "forward" }) };
    if (!media) return this.#showNothing("loading", "Preparing…");
    if (media.problem) {
      return this.#showNothing(
        "problem",
        "This cannot be shown",
        media.problem,
        locked ? next : this.commands.skip,
      );
    }
    this.#setStatus("drawing");
    const clips = media.items.filter((item) => item.moments);
    player.load(clips);
    player.element.hidden = !clips.length;
    const { element, panels } = stageView(media.items, player);
    const forms = { comparativeForm, attributeForm, evaluativeForm, keypointForm, visualForm };
    // A choice that was undone must not look chosen. Marks and boxes stay, as a draft.
    const isUndone = state.mode === "ask" && !Array.isArray(state.value);
    const form = (this.#form = forms[`${task.type}Form`]({
      task,
      locked,
      player,
      panels,
      value: isUndone ? null : state.value,
      submit: (value) => this.#submit(value),
      hint: (text) => this.#hint(text),
    }));
    if (locked) {
      form.actions = [next];
      form.element.querySelectorAll(".pl-choice").forEach((button) => (button.disabled = true));
    }
    layout.stage.replaceChildren(element);
    layout.form.inert = false;
    layout.form.replaceChildren(
      form.element,
      locked ? h("div", "choices", actionButton(next, "choice primary")) : "",
    );
    layout.legend.replaceChildren(
      ...(form.legend ?? []),
      clips.length
        ? legendEntry(["Home", "End"], "first, last step")
        : legendEntry(["PageUp", "PageDown"], "scroll"),
      legendEntry(["Escape"], "leave"),
    );
    element.querySelector(".pl-context .pl-chat")?.scrollTo(0, 1e9); // replies answer its end
    const isVisual = task.type === "visual";
    const start = state.hindsight && !isVisual ? player.sequelStart : 0;
    await player.goTo((isVisual && state.value?.[0]?.frame) || start);
    if (form !== this.#form) return;
    // Words are read at the reader's pace, and boxes are drawn on a still.
    player.setPlaying(!isVisual && clips.some((clip) => clip.reel || clip.traces.length));
    this.#setStatus("shown");
  }

  #setStatus(status) {
    const { dataset } = this.layout.root;
    dataset.status = status;
    dataset.early = "";
    clearTimeout(this.#earlyTimer);
    if (status === "loading" || status === "drawing") return;
    this.#shownAt = performance.now();
    this.#earlyTimer = setTimeout(() => delete dataset.early, SHORTEST_LOOK_MS);
  }

  #submit(value) {
    const { dataset } = this.layout.root;
    if ("early" in dataset && !this.kernel.isStalled) {
      // If the wait is for a kernel that has died, this finds out.
      if (dataset.status === "loading") this.kernel.request({ type: "hello" });
      return this.#hint("Not counted: that key came before you could see this one.");
    }
    const duration = Math.round(performance.now() - this.#shownAt) / 1000;
    this.#request({ type: "answer", value, note: this.layout.note.value, duration });
  }

  #request(message) {
    if (this.kernel.isStalled) {
      this.#hint("Not counted: the kernel is not answering.");
      this.kernel.request({ type: "hello" });
    } else if (this.kernel.isWaiting) this.#hint("Not counted: waiting for the kernel.");
    else this.kernel.request({ ...message, turn: this.#state.turn });
  }

  #hint(text) {
    clearTimeout(this.#hintTimer);
    this.layout.hint.textContent = text;
    if (text) this.#hintTimer = setTimeout(() => this.#hint(""), HINT_MS);
  }
}

export default {
  render({ model, el }) {
    const app = new App(model);
    el.append(app.layout.root);
    return () => app.close();
  },
};
