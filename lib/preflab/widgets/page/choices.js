// Answering by choice: one comparison, several, or a rating.
//
// A form is made from {task, value, locked, player, panels, submit, hint}, and is {element, actions,
// legend, draft}. `value` is an answer given before. A locked form only shows it.

const SIDES = [
  { value: "left", keys: ["1"], label: "Left" },
  { value: "tie", keys: ["t", "3"], label: "Tie" },
  { value: "right", keys: ["2"], label: "Right" },
];

function choiceButton(action, isChosen) {
  const button = actionButton(action, "choice");
  button.ariaPressed = isChosen;
  return button;
}

function oneOf(options, { value, submit }) {
  const actions = options.map((option) => ({ ...option, run: () => submit(option.value) }));
  const buttons = actions.map((action) => choiceButton(action, action.value === value));
  return { actions, element: h("div", "choices", ...buttons) };
}

function comparativeForm(context) {
  context.panels[["left", "right"].indexOf(context.value)]?.classList.add("pl-chosen");
  const worded = (side) => ({
    ...side,
    label: side.value === "tie" ? side.label : `${side.label} is better`,
  });
  return oneOf(SIDES.map(worded), context);
}

function evaluativeForm(context) {
  const { scale } = context.task;
  const [lowest, highest] = scale === 2 ? ["👎 Bad", "👍 Good"] : ["Lowest", "Highest"];
  const ratings = Array.from({ length: scale }, (_, index) => ({
    value: index + 1,
    keys: [String((index + 1) % 10)],
    label: index === 0 ? lowest : index === scale - 1 ? `${highest}${scale === 10 ? " (10)" : ""}` : "",
  }));
  const form = oneOf(ratings, context);
  form.element.classList.add("pl-ratings");
  return form;
}

function attributeForm({ task: { questions }, value, locked, submit, hint }) {
  const choices = questions.map((_, index) => (Array.isArray(value) ? value[index] : null));
  let active = locked ? -1 : Math.max(choices.indexOf(null), 0);
  const choose = (index, choice) => {
    choices[index] = choice;
    activate(index + 1);
  };
  const activate = (index) => {
    active = locked ? index : clamp(index, 0, questions.length - 1);
    rows.forEach((row, at) => {
      row.classList.toggle("pl-current", at === active);
      row.querySelectorAll("button").forEach((button, side) => {
        button.ariaPressed = SIDES[side].value === choices[at];
      });
    });
  };
  const rows = questions.map((question, index) => {
    const buttons = SIDES.map((side) =>
      choiceButton({ ...side, run: () => choose(index, side.value) }, false),
    );
    return h("div", "attribute", h("div", "text", question), h("div", "choices", ...buttons));
  });
  activate(active);
  const save = {
    keys: ["Enter"],
    label: "Save",
    run: () => {
      if (!choices.includes(null)) return submit(choices);
      activate(choices.indexOf(null));
      hint("Answer every question first.");
    },
  };
  return {
    element: h(
      "div",
      "attributes",
      ...rows,
      !locked && h("div", "choices", actionButton(save, "choice primary")),
    ),
    actions: [
      save,
      ...SIDES.map((side) => ({ keys: side.keys, run: () => choose(active, side.value) })),
      { keys: ["ArrowUp"], run: () => activate(active - 1) },
      { keys: ["ArrowDown"], run: () => activate(active + 1) },
    ],
    legend: [legendEntry(["ArrowUp", "ArrowDown"], "question")],
    draft: () => choices,
  };
}
