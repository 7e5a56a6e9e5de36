// Building elements. Strings become text nodes, so nobody's text is ever read as HTML.

function h(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className.replace(/\S+/g, "pl-$&");
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function say(element, text) {
  element.textContent = text;
  element.hidden = !text;
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

function percent(fraction) {
  return `${100 * fraction}%`;
}

function counted(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

// Reports the pointer's place, in fractions of `element`, from a press until its release.
function onDrag(element, { start, move, end }) {
  const place = (event) => {
    const area = element.getBoundingClientRect();
    return {
      x: clamp((event.clientX - area.left) / area.width, 0, 1),
      y: clamp((event.clientY - area.top) / area.height, 0, 1),
    };
  };
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    start(place(event), event.target);
  });
  element.addEventListener("pointermove", (event) => {
    if (element.hasPointerCapture(event.pointerId)) move(place(event));
  });
  if (end) element.addEventListener("lostpointercapture", end);
}
