// Answering by drawing boxes on frames, in fractions of the frame. The shape of a form is told in choices.js.

const SMALLEST_BOX = 0.01;
const BOX_NUDGE = 0.01;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function moveBox(box, x, y) {
  box.x = clamp(x, 0, 1 - box.width);
  box.y = clamp(y, 0, 1 - box.height);
}

function resizeBox(box, width, height) {
  box.width = clamp(width, SMALLEST_BOX, 1 - box.x);
  box.height = clamp(height, SMALLEST_BOX, 1 - box.y);
}

function visualForm({ value, locked, player, panels, submit, hint }) {
  let boxes = Array.isArray(value) ? value.map((box) => ({ ...box })) : [];
  let selected = null;
  const on = (frame) => boxes.filter((box) => box.frame === frame);
  const frames = () => [...new Set(boxes.map((box) => box.frame))].sort((a, b) => a - b);
  const [layer, chips] = [h("div", locked ? "boxes" : "boxes drawable"), h("div", "chips")];
  panels[0].querySelector(".pl-screen").append(layer);

  const drawBoxes = () => {
    if (selected?.frame !== player.frame) selected = null;
    layer.replaceChildren(
      ...on(player.frame).map((box) => {
        const outline = box === selected ? h("div", "box current", h("div", "handle")) : h("div", "box");
        const [left, top, width, height] = [box.x, box.y, box.width, box.height].map(percent);
        Object.assign(outline.style, { left, top, width, height });
        return outline;
      }),
    );
  };
  const select = (box) => {
    selected = box;
    drawBoxes();
    const label = (frame) => `Step ${frame}: ${counted(on(frame).length, "box", "boxes")}`;
    chips.replaceChildren(
      ...frameChips(player, frames(), label, "No boxes yet. Drag on the frame to draw one."),
    );
    saveButton.lastChild.textContent = `Save ${counted(boxes.length, "box", "boxes")}`;
  };
  const add = (...shapes) => {
    player.setPlaying(false);
    boxes.push(...shapes.map((shape) => ({ ...shape, frame: player.frame })));
    select(boxes.at(-1));
  };
  const remove = () => {
    boxes = boxes.filter((box) => box !== selected);
    select(null);
  };
  const following = () => {
    const here = on(player.frame);
    return here[(here.indexOf(selected) + 1) % here.length] ?? null;
  };
  const copy = () => {
    const earlier = frames().findLast((frame) => frame < player.frame);
    if (earlier === undefined) hint("No earlier step has boxes.");
    else add(...on(earlier));
  };
  const nudge = (event) => {
    if (!selected) return false; // the arrows step through the frames
    const [dx, dy] = ARROWS[event.key].map((way) => way * BOX_NUDGE);
    if (event.shiftKey) resizeBox(selected, selected.width + dx, selected.height + dy);
    else moveBox(selected, selected.x + dx, selected.y + dy);
    drawBoxes();
  };

  let drag;
  if (!locked)
    onDrag(layer, {
      start: (from, target) => {
        player.setPlaying(false);
        const clicked = on(player.frame)[[...layer.children].indexOf(target)] ?? null;
        const before = { ...selected };
        const box = selected;
        if (target.matches(".pl-handle")) drag = { move: (to) => resizeBox(box, to.x - box.x, to.y - box.y) };
        else if (box && clicked === box) {
          drag = { move: (to) => moveBox(box, before.x + to.x - from.x, before.y + to.y - from.y) };
        } else {
          add({ ...from, width: 0, height: 0 });
          const drawn = selected;
          drag = { drawn, clicked, move: (to) => Object.assign(drawn, spanned(from, to)) };
        }
      },
      move: (to) => {
        drag.move(to);
        drawBoxes();
      },
      end: () => {
        // Without a drag, it was a click that selects.
        if (!drag.drawn || Math.min(drag.drawn.width, drag.drawn.height) >= SMALLEST_BOX) return;
        boxes = boxes.filter((box) => box !== drag.drawn);
        select(drag.clicked);
      },
    });

  const buttons = [
    { keys: ["m"], label: "New box", run: () => add({ x: 0.4, y: 0.4, width: 0.2, height: 0.2 }) },
    { keys: ["c"], label: "Copy last", run: copy },
    {
      keys: ["x", "Delete", "Backspace"],
      label: "Delete",
      run: () => (selected ? remove() : hint("Select a box first.")),
    },
  ];
  const save = { keys: ["Enter"], label: "Save", run: () => submit(boxes) };
  const saveButton = actionButton(save, "choice primary");
  player.onFrame(drawBoxes);
  select(null);
  const controls = h(
    "div",
    "choices",
    ...buttons.map((action) => actionButton(action, "choice")),
    saveButton,
  );
  return {
    element: h("div", "marking", chips, !locked && controls),
    actions: [
      ...buttons,
      save,
      { keys: Object.keys(ARROWS), repeats: true, run: nudge },
      { keys: ["o"], run: () => select(following()) },
      { keys: ["Escape"], run: () => (selected ? select(null) : false) },
    ],
    viewActions: jumpActions(player, frames),
    legend: [
      legendEntry(["o"], "select a box"),
      legendEntry(Object.keys(ARROWS), "move it; with Shift, resize"),
      legendEntry([",", "."], "step"),
      legendEntry(["j", "k"], "steps with boxes"),
    ],
    draft: () => boxes,
  };
}

function spanned(from, to) {
  const [x, y] = [Math.min(from.x, to.x), Math.min(from.y, to.y)];
  return { x, y, width: Math.abs(to.x - from.x), height: Math.abs(to.y - from.y) };
}
