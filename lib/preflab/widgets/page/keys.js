// An action is {keys, label, run, repeats}. It has a button that shows its key, or a line in the legend.

const KEY_NAMES = {
  " ": "Space",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  "-": "−",
};

function keycap(key) {
  return h("kbd", "key", KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key));
}

function actionButton(action, className = "") {
  const button = h("button", `button ${className}`, keycap(action.keys[0]), h("span", "", action.label));
  button.type = "button";
  button.addEventListener("click", (event) => action.run(event));
  return button;
}

// Only its key shows.
function bareButton(action, name) {
  return Object.assign(actionButton(action, "bare"), { title: name, ariaLabel: name });
}

function legendEntry(keys, label) {
  return h("span", "legend-entry", ...keys.map(keycap), label);
}

// Says whether the widget has the keys.
function focusCue() {
  return h("span", "cue", h("span", "cue-on", "Keys on"), h("span", "cue-off", "Click here to use the keys"));
}

// `actions()` lists those in force. The first that has the key runs, unless it returns false.
function listenForKeys(root, actions) {
  root.tabIndex = 0;
  root.setAttribute("data-lm-suppress-shortcuts", "true");
  root.addEventListener("keydown", (event) => {
    if (event.key === "Tab" || event.isComposing) return;
    event.stopPropagation();
    if (event.target.matches("input, select")) {
      if (event.key !== "Enter" && event.key !== "Escape") return;
      event.preventDefault();
      root.focus({ preventScroll: true });
      return;
    }
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const pressesButton = event.target.matches("button") && ["Enter", " "].includes(event.key);
    if (pressesButton && !event.repeat) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const matching = actions().filter((action) => action.keys.includes(key));
    if (matching.length || pressesButton) event.preventDefault();
    // A held key must not answer one query after another.
    matching.some((action) => (event.repeat && !action.repeats) || action.run(event) !== false);
  });
  // Buttons come and go with the query, and would take the focus with them.
  root.addEventListener("mousedown", (event) => {
    if (event.target.closest("button")) event.preventDefault();
  });
  root.addEventListener(
    "click",
    (event) => {
      if (event.target.closest("button")) root.focus({ preventScroll: true });
    },
    true,
  );
}

// Hands the keys back to the notebook's cell.
function leave(root) {
  root.blur();
  root.parentElement.closest("[tabindex]")?.focus({ preventScroll: true });
}
