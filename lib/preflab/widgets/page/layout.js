// The parts of the widget that stay while queries change.

const QUESTIONS = {
  comparative: "Which is better?",
  attribute: "Compare the two on each question",
  evaluative: "How good is this?",
  keypoint: "Mark the key moments",
  visual: "Draw boxes around what matters",
};

const HINDSIGHT = {
  first: "First look. This answer is final: you will then see what followed, and answer again.",
  second: "Second look. Your first answer is saved. See what followed, and judge the part before it again.",
};

const REVIEW = "Edit it, or answer again to correct it. Shift+F goes on to the query that waits.";

class Layout {
  // `commands` are actions by name.
  constructor(task, commands, playerElement) {
    this.task = task;
    this.buttons = Object.fromEntries(
      Object.entries(commands).map(([name, action]) => [name, actionButton(action, "quiet")]),
    );
    const { skip, undo, back, forward, raw, instructions, examples, retrain } = this.buttons;
    raw.hidden = true;
    this.progress = h("span", "progress");
    this.bar = h("div", "bar");
    this.instructions = h("div", "instructions text", task.instructions);
    this.instructions.hidden = true;
    this.banner = h("div", "banner text");
    this.stage = h("div", "stage");
    this.form = h("div", "form");
    this.note = Object.assign(h("input", "note"), {
      placeholder: "Note",
      ariaLabel: "Note",
      maxLength: task.maxNote,
    });
    this.noteField = h("label", "note-field", keycap("n"), this.note);
    this.error = Object.assign(h("div", "notice error text"), { role: "alert", hidden: true });
    this.news = Object.assign(h("div", "notice news text"), { role: "status", hidden: true });
    this.notes = Object.assign(h("div", "notice warning text"), { hidden: true });
    this.hint = Object.assign(h("span", "hint"), { role: "status" });
    this.legend = h("span", "legend");
    const question = (task.type !== "attribute" && task.questions[0]) || QUESTIONS[task.type];
    this.root = h(
      "div",
      "root labeling",
      h(
        "header",
        "header",
        h("div", "question text", question),
        h("div", "who", h("span", "name", task.annotator), this.progress),
      ),
      this.bar,
      h(
        "div",
        "body",
        this.instructions,
        this.banner,
        this.stage,
        playerElement,
        this.form,
        h(
          "div",
          "tools",
          this.noteField,
          h("div", "cluster", skip, undo, back, forward, raw, instructions, examples, retrain),
        ),
        this.error,
        this.news,
        this.notes,
      ),
      h("footer", "footer", focusCue(), this.legend, this.hint),
    );
    Object.assign(this.root, { role: "application", ariaLabel: "Labeling" });
    say(this.banner, "");
  }

  showState(state) {
    const { mode, number, value, note, hindsight, canUndo } = state;
    const { answered, remaining, pace, notes, retraining, news } = state;
    const facts = [`${answered.toLocaleString("en")} done`, `${remaining.toLocaleString("en")} left`];
    if (pace !== null) facts.push(`${pace.toFixed(1)} s each`);
    if (pace !== null && remaining) facts.push(timeLeft(pace * remaining));
    this.progress.textContent = facts.join(" · ");
    this.bar.style.setProperty("--pl-at", percent(answered / (answered + remaining || 1)));
    Object.assign(this.root.dataset, { mode, look: hindsight ? "second" : "first" });
    const earlier = value === "skip" ? " was a skip" : "";
    const which = hindsight ? "second answer to query" : "answer";
    say(
      this.banner,
      {
        example: `Example ${number} of ${this.task.examples}. ${note}`,
        review: `Your ${which} ${number} of ${answered}${earlier}. ${REVIEW}`,
        ask: this.task.hindsight ? HINDSIGHT[hindsight ? "second" : "first"] : "",
      }[mode] ?? "",
    );
    say(this.news, news.text);
    this.news.classList.toggle("pl-failed", news.failed);
    say(this.notes, notes.join("\n"));

    const { skip, undo, back, forward, retrain } = this.buttons;
    const takesAnswer = mode === "ask" || mode === "review";
    skip.disabled = this.note.disabled = !takesAnswer;
    undo.disabled = !canUndo || mode === "example";
    back.disabled = number ? number === 1 : !answered;
    forward.disabled = !number;
    if (retrain) {
      retrain.disabled = retrain.ariaBusy = retraining;
      retrain.lastChild.textContent = retraining ? "Retraining…" : "Retrain";
    }
  }

  // In place of a query. It is as tall as what it replaces, so that the buttons stay where they are.
  showPlaceholder(title, detail = "", button = null) {
    const card = h(
      "div",
      "placeholder",
      h("div", "placeholder-title", title),
      h("div", "text", detail),
      button,
    );
    card.style.minHeight = `${clamp(this.stage.offsetHeight, 160, 480)}px`;
    this.stage.replaceChildren(card);
  }
}

function timeLeft(seconds) {
  const minutes = Math.ceil(seconds / 60);
  return minutes < 120 ? `about ${minutes} min to go` : `about ${Math.round(minutes / 60)} h to go`;
}
