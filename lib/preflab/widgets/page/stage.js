// The items of a query, side by side: frames, steps in words, traces or chats.

const SCROLLING = ".pl-chat, .pl-steps, .pl-traces";

function stageView(items, player) {
  const isPair = items.length === 2;
  const nShared = isPair && items[0].messages ? sharedLength(items[0].messages, items[1].messages) : 0;
  const ranges = traceRanges(items);
  const sharedGoal = items.every((item) => item.goal === items[0].goal) && items[0].goal;
  const panels = items.map((item, side) => {
    const title = isPair && h("div", "panel-title", side ? "Right" : "Left");
    const body = item.messages ? [chatView(item.messages.slice(nShared))] : clipViews(item, ranges, player);
    return h("section", "panel", title, !sharedGoal && goalView(item.goal), ...body);
  });
  const remarks = new Set(items.map((item) => item.remark).filter(Boolean));
  const element = h(
    "div",
    "items",
    goalView(sharedGoal),
    nShared > 0 && h("section", "context", chatView(items[0].messages.slice(0, nShared))),
    h("div", isPair ? "panels pair" : "panels", ...panels),
    ...[...remarks].map((remark) => h("div", "remark", remark)),
  );
  return { element, panels };
}

function goalView(goal) {
  return goal && h("div", "goal text", goal);
}

function clipViews(clip, ranges, player) {
  const ended = h("div", "ended", "Ended");
  ended.hidden = true;
  player.onFrame((frame) => (ended.hidden = frame < clip.moments));
  return [
    ended,
    h(
      "div",
      "clip",
      clip.reel && frameView(clip, player),
      clip.texts.length > 0 && stepsView(clip, player),
      clip.traces.length > 0 && tracesView(clip, ranges, player),
    ),
    clip.sequel && sequelView(clip, player),
  ];
}

// Says what hindsight adds to a clip, and lights up while that plays.
function sequelView({ moments, sequel: { start, isLast } }, player) {
  const added = moments - 1 - start;
  const text = added
    ? `What followed step ${start}: ${counted(added, "step")}${isLast ? ", and then the episode ended" : ""}.`
    : `Nothing followed: the episode ended at step ${start}.`;
  const view = h("div", "sequel", text);
  player.onFrame((frame) => view.classList.toggle("pl-current", frame > start || (!added && frame === start)));
  return view;
}

function frameView({ reel, size: [width, height] }, player) {
  const canvas = Object.assign(h("canvas", width <= SHARP_BELOW ? "sharp" : ""), { width, height });
  const context = canvas.getContext("2d", { alpha: false });
  player.onFrame((frame) => context.drawImage(reel.bitmap(frame), 0, 0, width, height));
  const screen = h("div", "screen", canvas);
  screen.style.maxWidth = `calc(var(--pl-room) * ${width / height})`;
  return screen;
}

function stepsView({ texts, actions, sequel }, player) {
  const rows = texts.map((text, step) => {
    const action = step < actions.length && h("div", "step-action", actions[step]);
    const row = h("div", "step", h("span", "step-number", step), h("div", "text", text, action));
    row.addEventListener("click", () => player.goTo(step));
    return row;
  });
  const list = h("div", "steps", ...rows);
  rows[sequel?.start]?.querySelector(".pl-step-action")?.before(h("div", "divider", "What followed"));
  if (sequel?.isLast) list.append(h("div", "divider", "The episode ended"));
  let current;
  player.onFrame((frame) => {
    current?.classList.remove("pl-current");
    current = rows[Math.min(frame, rows.length - 1)];
    current.classList.add("pl-current");
    // scrollIntoView would move the notebook too. A step too tall to fit shows its end, with the action.
    const spare = list.clientHeight - current.offsetHeight;
    list.scrollTop = current.offsetTop - Math.min(spare, spare / 2);
  });
  return list;
}

function chatView(messages) {
  return h(
    "div",
    "chat",
    ...messages.map(({ role, content, html }) =>
      h(
        "div",
        role === "user" ? "message from-user" : "message",
        h("div", "role", role),
        ...(content.trim() ? messageViews(content, html) : [h("div", "text empty", "(empty)")]),
      ),
    ),
  );
}

// Both are made, and the style shows one. The kernel made `html`, with the message's own HTML escaped.
function messageViews(content, html) {
  if (!html) return [h("div", "text", content)];
  return [Object.assign(h("div", "markdown"), { innerHTML: html }), h("div", "text raw", content)];
}

// How many messages two chats begin with in common. Each keeps at least its last.
function sharedLength(first, second) {
  const most = Math.min(first.length, second.length) - 1;
  let n = 0;
  while (n < most && first[n].role === second[n].role && first[n].content === second[n].content) n++;
  return n;
}

// The chats' own scrolling, since the focus stays on the widget.
function scrollActions(stage) {
  const scroll = (key, way) => ({
    keys: [key],
    repeats: true,
    run: () =>
      stage.querySelectorAll(SCROLLING).forEach((part) => {
        part.scrollTop += way * part.clientHeight * 0.8;
      }),
  });
  return [scroll("PageUp", -1), scroll("PageDown", 1)];
}
