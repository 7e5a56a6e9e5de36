// Shows the step that the kernel says is current, and sends it the customer's answer.

// An answer sooner than this is the second half of a double press, meant for the step before.
const SHORTEST_LOOK_MS = 300;
const IN_VIEW = 0.95; // not 1, which rounding can put out of reach
const STALLED =
  "The kernel is not answering, so nothing is being saved. If it is busy, wait. " +
  "If it stopped or was restarted, run all cells again: you will carry on where you stopped.";

class Shop {
  #actions = [];
  #shownAt = 0;
  #earlyTimer;
  #unseen = null; // the outcome's sentence, until all of it has been on the screen
  #sight = new IntersectionObserver((entries) => this.#notice(entries), { threshold: IN_VIEW });
  #question = h("div", "question text", "Connecting to the kernel…");
  #progress = h("span", "progress");
  #bar = h("div", "bar");
  #visit = h("div", "visit");
  #form = h("div", "form");
  #error = Object.assign(h("div", "notice error text"), { role: "alert", hidden: true });
  #notes = Object.assign(h("div", "notice warning text"), { hidden: true });
  #hint = Object.assign(h("span", "hint"), { role: "status" });

  constructor(model) {
    const who = h("div", "who", h("span", "name", model.get("_annotator")), this.#progress);
    this.root = h(
      "div",
      "root shop",
      h("header", "header", this.#question, who),
      this.#bar,
      h("div", "body", this.#visit, this.#form, this.#error, this.#notes),
      h(
        "footer",
        "footer",
        focusCue(),
        h("span", "", "Every answer is final"),
        legendEntry(["PageUp", "PageDown"], "scroll"),
        legendEntry(["Escape"], "leave"),
        this.#hint,
      ),
    );
    Object.assign(this.root, { role: "application", ariaLabel: "Customer study" });
    const scroll = (key, way) => ({
      keys: [key],
      repeats: true,
      run: () => this.#chat?.scrollBy(0, way * this.#chat.clientHeight * 0.8),
    });
    listenForKeys(this.root, () => [
      ...this.#actions,
      scroll("PageUp", -1),
      scroll("PageDown", 1),
      { keys: ["Escape"], run: () => leave(this.root) },
    ]);
    this.kernel = new KernelLink(model, {
      onState: (state, details) => this.#take(state, details),
      onStall: () => say(this.#error, STALLED),
    });
    this.kernel.request({ type: "hello" });
  }

  get #chat() {
    return this.#visit.querySelector(".pl-chat");
  }

  #take(state, { reply, lostAnswer }) {
    const isNew = state.turn !== this.root.dataset.turn;
    const error = state.error || (lostAnswer && !isNew ? "Your answer did not arrive. Give it again." : "");
    if (reply || isNew) say(this.#error, reply ? error : "");
    say(this.#notes, state.notes.join("\n"));
    if (isNew) this.#show(state);
  }

  #show(state) {
    const { stage, turn, done, total } = state;
    const rows = answerRows(state).map((row) =>
      row.map((option) => ({ ...option, run: () => this.#submit(option.value) })),
    );
    this.#actions = rows.flat();
    this.#question.textContent = stage === "choose" && rows.length === 1 ? "Now decide" : PROMPTS[stage];
    this.#progress.textContent = stage === "done" ? counted(done, "visit") : `Visit ${done + 1} of ${total}`;
    this.#bar.style.setProperty("--pl-at", percent(done / (total || 1)));
    this.#hint.textContent = "";
    this.#visit.replaceChildren(...visitView(state));
    this.#form.replaceChildren(
      ...rows.map((row) => h("div", "choices", ...row.map((action) => actionButton(action, "choice")))),
    );
    // To the last question, so that a long reply is read from its start.
    const asked = [...this.#visit.querySelectorAll(".pl-from-user")].at(-1);
    if (asked) this.#chat.scrollTop = asked.offsetTop - 10;
    Object.assign(this.root.dataset, { turn, stage, status: stage === "done" ? "done" : "shown" });
    this.#shownAt = performance.now();
    this.#holdAnswers();
    this.#sight.disconnect();
    this.#unseen = stage === "rate_again" ? this.#visit.querySelector(".pl-outcome > .pl-text") : null;
    if (this.#unseen) this.#sight.observe(this.#unseen);
    if (this.root.matches(":focus-within")) this.#bringIntoView();
  }

  // The later part wins where they do not all fit.
  #bringIntoView() {
    const parts = [this.root, this.#form, this.#visit.querySelector(".pl-outcome"), this.#unseen];
    for (const part of parts) part?.scrollIntoView({ block: "nearest" });
  }

  #notice(entries) {
    if (!entries.some((entry) => entry.target === this.#unseen && entry.intersectionRatio >= IN_VIEW)) return;
    this.#unseen = null;
    this.#holdAnswers();
  }

  #holdAnswers() {
    this.root.dataset.early = "";
    clearTimeout(this.#earlyTimer);
    this.#earlyTimer = setTimeout(() => delete this.root.dataset.early, SHORTEST_LOOK_MS);
  }

  #submit(value) {
    const { kernel } = this;
    const { dataset } = this.root;
    const refuse = (why) => (this.#hint.textContent = `Not counted: ${why}.`);
    if (kernel.isStalled) {
      refuse("the kernel is not answering");
      kernel.request({ type: "hello" });
    } else if (kernel.isWaiting) refuse("waiting for the kernel");
    else if ("early" in dataset) refuse("that came before you could see this step");
    else if (this.#unseen) {
      refuse("first read how it turned out");
      this.#bringIntoView();
    } else {
      const duration = Math.round(performance.now() - this.#shownAt) / 1000;
      kernel.request({ type: "answer", turn: dataset.turn, value, duration });
    }
  }
}

export default {
  render({ model, el }) {
    const shop = new Shop(model);
    el.append(shop.root);
    return () => shop.kernel.close();
  },
};
