// Answering by marking moments on the timeline. The shape of a form is told in choices.js.

function frameChips(player, frames, label, whenNone) {
  player.setMarks(frames);
  if (!frames.length) return [h("span", "remark", whenNone)];
  return frames.map((frame) => {
    const chip = h("button", "chip", label(frame));
    chip.addEventListener("click", () => player.goTo(frame));
    return chip;
  });
}

function keypointForm({ value, locked, player, submit }) {
  const marked = new Set(Array.isArray(value) ? value : []);
  const frames = () => [...marked].sort((a, b) => a - b);
  const chips = h("div", "chips");
  const mark = {
    keys: ["m"],
    label: "Mark",
    run: () => {
      if (!marked.delete(player.frame)) marked.add(player.frame);
      redraw();
    },
  };
  const save = { keys: ["Enter"], label: "Save", run: () => submit(frames()) };
  const [markButton, saveButton] = [actionButton(mark, "choice"), actionButton(save, "choice primary")];
  const relabel = () => {
    markButton.lastChild.textContent = marked.has(player.frame) ? "Remove this mark" : "Mark this step";
  };
  const redraw = () => {
    chips.replaceChildren(...frameChips(player, frames(), (frame) => `Step ${frame}`, "No steps marked."));
    saveButton.lastChild.textContent = `Save ${counted(marked.size, "mark")}`;
    relabel();
  };
  player.onFrame(relabel);
  redraw();
  return {
    element: h("div", "marking", chips, !locked && h("div", "choices", markButton, saveButton)),
    actions: [mark, save],
    viewActions: jumpActions(player, frames),
    legend: [legendEntry(["j", "k"], "previous, next mark")],
    draft: frames,
  };
}
