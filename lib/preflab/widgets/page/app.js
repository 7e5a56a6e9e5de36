// Shows what the kernel says is current, and sends it what the annotator does.

// An answer sooner than this is the second half of a double press, meant for the query before.
const SHORTEST_LOOK_MS = 300;
const HINT_MS = 4000;
const STALLED =
  "The kernel is not answering, so nothing is being saved. If it is busy, wait. " +
  "If it stopped or was restarted, choose Run > Run All Cells: you will carry on where you stopped.";
const ALL_DONE = ["All done", "Nothing is left for you, and every answer is saved."];
const BETWEEN_ROUNDS = ["No pair is waiting", "Every answer is saved. While the agent learns, new pairs appear here."];
const LIVE_LOOK_MS = 500;
const CONNECTING = "Connecting to the kernel…";
const SLOW_START =
  "Still trying. If the kernel is busy, wait. If it stopped or was restarted, choose Run > Run All Cells.";

class App {
  #state = null;
  #form = {};
  #shownAt = 0;
  #unsent = new Map(); // by key: the marks and note on queries that wait, kept while looking back
  #savedDraft; // as JSON, the form of the answer under review
  #sentDraft;
  #room;
  #earlyTimer;
  #hintTimer;
  #liveTimer;
  #shelf = new Shelf();
  #player = new Player();

  constructor(model) {
    const task = (this.task = model.get("_task"));
    const move = (type, key, label) => ({ keys: [key], label, run: () => this.#move(type) });
    this.commands = {
      skip: { keys: ["s"], label: "Skip", run: () => this.#submit("skip") },
      undo: { keys: ["u"], label: "Undo", run: () => this.#undo() },
      back: move("back", "b", "Back"),
      forward: {
        keys: ["f"],
        label: "Forward",
        run: (event) => this.#move(event.shiftKey ? "resume" : "forward"),
      },
      raw: { keys: ["v"], label: "Raw text", run: () => this.#toggleRaw() },
    };
    const toggle = () => this.layout.instructions.toggleAttribute("hidden");
    if (task.instructions) this.commands.instructions = { keys: ["i"], label: "Instructions", run: toggle };
    if (task.examples) this.commands.examples = move("examples", "e", "Examples");
    const retrain = { keys: ["r"], label: "Retrain", run: () => this.#request({ type: "retrain" }) };
    if (task.canRetrain) this.commands.retrain = retrain;
    this.layout = new Layout(task, this.commands, this.#player.element);
    const { root } = this.layout;
    this.#room = new Room(root);
    listenForKeys(root, () => this.#actions());
    root.addEventListener("focusout", ({ relatedTarget }) => {
      // Later, since a button that is being replaced also loses the focus.
      if (!root.contains(relatedTarget)) setTimeout(() => this.#edit() && this.#move("edit"));
    });
    this.kernel = new KernelLink(model, {
      onState: (state, details) => this.#takeState(state, details),
      onMedia: (message, buffers) => this.#takeMedia(message, buffers),
      onStall: () =>
        this.#state ? say(this.layout.error, STALLED) : this.#showNothing("loading", CONNECTING, SLOW_START),
    });
    this.#showNothing("loading", CONNECTING);
    this.kernel.request({ type: "hello" });
    const lookIfIdle = () =>
      this.#state?.mode === "done" && !this.kernel.isWaiting && this.kernel.request({ type: "hello" });
    if (task.isLive) this.#liveTimer = setInterval(lookIfIdle, LIVE_LOOK_MS);
  }

  close() {
    clearInterval(this.#liveTimer);
    this.kernel.close();
    this.#player.close();
    this.#room.close();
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
        .filter((name) => !buttons[name].disabled && !buttons[name].hidden)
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
      this.#unsent.set(before.keys[0], { value: this.#form.draft?.(), note: layout.note.value });
    }
    const savedEdit = reply && !state.error && this.#sentDraft;
    if (savedEdit && reply === "edit") this.#savedDraft = savedEdit.json;
    if (reply) this.#sentDraft = null;
    this.#state = state;
    layout.showState(state);
    const error = state.error || (lostAnswer && !isNew ? "Your answer did not arrive. Give it again." : "");
    if (reply || isNew) say(layout.error, reply ? error : "");
    const missing = this.#shelf.want(state.keys);
    if (isNew) this.#begin();
    else if (reply) this.#hint("");
    if (savedEdit && reply !== "hello") this.#hint("Your edit is saved.");
    if (missing.length) this.kernel.tell({ type: "want", keys: missing });
  }

  #takeMedia(message, buffers) {
    this.#shelf.put(message, buffers);
    const isLoading = this.layout.root.dataset.status === "loading";
    if (isLoading && message.key === this.#state?.keys[0]) this.#showQuery();
  }

  #begin() {
    const state = this.#state;
    const unsent = this.#unsent.get(state.keys[0]);
    this.#unsent.delete(state.keys[0]);
    if (unsent && state.mode === "ask") {
      Object.assign(state, { value: unsent.value ?? state.value, note: unsent.note });
    }
    this.layout.note.value = state.mode === "example" ? "" : (state.note ?? "");
    this.layout.root.dataset.turn = state.turn;
    this.#hint("");
    if (state.mode !== "done") return this.#showQuery();
    const look = { keys: ["Enter"], label: "Look for more", run: () => this.#request({ type: "hello" }) };
    this.#showNothing("done", ...(this.task.isLive ? BETWEEN_ROUNDS : ALL_DONE), look);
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
    this.#savedDraft = JSON.stringify(form.draft?.());
    layout.buttons.raw.hidden = !element.querySelector(".pl-raw");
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
    this.#room.reveal();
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

  // What differs from the answer under review, or null.
  #edit() {
    const [state, note, draft] = [this.#state, this.layout.note.value, this.#form.draft?.()];
    if (state?.mode !== "review") return null;
    const isRedrawn = draft && JSON.stringify(draft) !== this.#savedDraft;
    // A field of one line drops the line breaks of a note that was written elsewhere.
    const isReworded = note !== state.note.replace(/[\r\n]/g, "");
    return isRedrawn || isReworded ? { value: isRedrawn ? draft : state.value, note } : null;
  }

  // An edit is saved first, and if that fails, the answer stays on screen.
  #move(type) {
    const edit = this.#edit();
    if (Array.isArray(edit?.value) && edit.value.includes(null)) {
      return say(this.layout.error, "Not saved. Answer every question, or press U to drop your edit.");
    }
    if (edit && !this.kernel.isWaiting) this.#sentDraft = { json: JSON.stringify(this.#form.draft?.()) };
    this.#request(edit ? { type, edit } : { type });
  }

  #undo() {
    if (!this.#edit()) return this.#request({ type: "undo" });
    say(this.layout.error, "");
    this.#begin();
    this.#hint("Your edit is dropped.");
  }

  #toggleRaw() {
    const isRaw = this.layout.root.classList.toggle("pl-shows-raw");
    this.layout.buttons.raw.lastChild.textContent = isRaw ? "Formatted" : "Raw text";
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
