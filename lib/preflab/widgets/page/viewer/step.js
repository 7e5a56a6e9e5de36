// The panels of one step. Those that the dataset has nothing for stay hidden.

const TALLEST_SCREEN = 320;

class StepView {
  #canvas = h("canvas");
  #screen = h("div", "screen", this.#canvas);
  #panels = {};
  #bodies = {};
  #action = h("div", "decision");
  #remark = h("div", "remark");

  constructor() {
    const titles = {
      screen: "Screen",
      observation: "Observation",
      probabilities: "Action probabilities",
      prompt: "Prompt",
      reasoning: "Reasoning",
      reply: "Reply",
    };
    for (const [name, title] of Object.entries(titles)) {
      this.#bodies[name] = h("div", `pane text ${name}`);
      this.#panels[name] = h("section", "panel", h("div", "panel-title", title), this.#bodies[name]);
    }
    this.#bodies.screen.className = "pl-clip";
    this.#bodies.screen.append(this.#screen);
    const { screen, observation, probabilities, prompt, reasoning, reply } = this.#panels;
    this.element = h(
      "div",
      "items",
      h("div", "row", screen, observation),
      this.#action,
      h("div", "row", probabilities, prompt, reasoning, reply),
      this.#remark,
    );
    this.reset();
  }

  // A panel that has appeared stays for the rest of the episode, so that the page does not jump.
  reset() {
    Object.values(this.#panels).forEach((panel) => (panel.hidden = true));
  }

  show({ step, bitmap, size, remark }, { outcome }, isLast) {
    this.#panels.screen.hidden = !bitmap;
    if (bitmap) this.#draw(bitmap, size);
    this.#fill("observation", step.text);
    this.#fill("probabilities", ...step.probabilities.map((pair) => barView(pair, step.action)));
    this.#fill("prompt", step.prompt);
    this.#fill("reasoning", step.reasoning);
    this.#fill("reply", step.reply);
    const { prompt, probabilities } = this.#bodies;
    prompt.scrollTop = prompt.scrollHeight; // its end is what changes
    const chosen = probabilities.querySelector(".pl-chosen");
    const reach = chosen ? chosen.offsetTop + 2 * chosen.offsetHeight : 0;
    probabilities.scrollTop = reach - probabilities.clientHeight;
    const fact = (name, value) => value && h("span", "text", h("span", "fact-name", `${name} `), value);
    const facts = [
      fact("Action", step.action),
      fact("Reward", step.reward),
      isLast && fact("Outcome", outcome),
      step.invalid && h("span", "invalid", "Invalid reply"),
    ];
    this.#action.replaceChildren(...facts.filter(Boolean));
    say(this.#remark, `${remark} ${step.remark}`.trim());
  }

  #fill(name, ...content) {
    this.#bodies[name].replaceChildren(...content);
    if (content.some(Boolean)) this.#panels[name].hidden = false;
  }

  #draw(bitmap, [width, height]) {
    Object.assign(this.#canvas, { width, height, className: width <= SHARP_BELOW ? "pl-sharp" : "" });
    this.#canvas.getContext("2d").drawImage(bitmap, 0, 0, width, height);
    this.#screen.style.maxWidth = `${(TALLEST_SCREEN * width) / height}px`;
  }
}

function barView([label, probability], action) {
  const bar = h("span", "odds-bar");
  bar.style.setProperty("--pl-at", percent(probability));
  const reading = h("span", "reading", `${(100 * probability).toFixed(1)}%`);
  return h("div", label === action ? "odds chosen" : "odds", h("span", "text", label), bar, reading);
}
