// Curves of observations and actions. A curve has the same scale in both clips.

function traceRanges(items) {
  const ranges = new Map();
  for (const { name, values } of items.flatMap((item) => item.traces ?? [])) {
    const known = [...values.filter((value) => value !== null), ...(ranges.get(name) ?? [])];
    if (known.length) ranges.set(name, [Math.min(...known), Math.max(...known)]);
  }
  return ranges;
}

function tracesView({ traces, moments }, ranges, player) {
  const readings = [];
  const view = h(
    "div",
    "traces",
    ...traces.map(({ name, values }) => {
      const [low, high] = ranges.get(name) ?? [0, 0];
      const path = svg("path", { d: tracePath(values, low, high) });
      const plot = h(
        "div",
        "plot",
        svg("svg", { viewBox: `0 0 ${player.last} 1`, preserveAspectRatio: "none" }, path),
      );
      const scrub = ({ x }) => player.goTo(Math.round(x * player.last));
      onDrag(plot, { start: scrub, move: scrub });
      plot.title = `${name}: ${shortNumber(low)} to ${shortNumber(high)}`;
      readings.push(h("span", "reading"));
      const kind = name.startsWith("action") ? "trace of-action" : "trace";
      return h("div", kind, h("span", "trace-name", name), plot, readings.at(-1));
    }),
  );
  player.onFrame((frame) => {
    const step = Math.min(frame, moments - 1);
    view.style.setProperty("--pl-at", percent(step / player.last));
    traces.forEach(({ values }, index) => (readings[index].textContent = shortNumber(values[step])));
  });
  return view;
}

// A value that is not finite arrives as null, and leaves a gap.
function tracePath(values, low, high) {
  return values
    .map((value, step) => {
      if (value === null) return "";
      const y = high > low ? (high - value) / (high - low) : 0.5;
      return `${step === 0 || values[step - 1] === null ? "M" : "L"}${step},${y.toFixed(3)}h0`;
    })
    .join("");
}

function shortNumber(value) {
  if (value === null || value === undefined) return "–";
  if (Math.abs(value) >= 1e4) return value.toExponential(1);
  const fixed = value.toFixed(Math.abs(value) < 100 ? 2 : 0);
  return Number.isInteger(value) ? String(value) : fixed.replace(/^-(?=[0.]+$)/, "");
}
