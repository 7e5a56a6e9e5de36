// Keeping the whole widget, with both items and the keys, within the notebook's window.

const [LEAST_ROOM, MOST_ROOM] = [110, 400];
const WINDOW_MARGIN = 12;

// The style derives the height of every part that can shrink or scroll from `--pl-room`.
class Room {
  #root;
  #request;
  #observer = new ResizeObserver(() => {
    cancelAnimationFrame(this.#request);
    this.#request = requestAnimationFrame(() => this.fit());
  });

  constructor(root) {
    this.#root = root;
    this.#observer.observe(root);
    root.addEventListener("click", () => this.reveal());
  }

  fit() {
    const root = this.#root;
    const notebook = root.closest(".jp-WindowedPanel-outer");
    if (!notebook?.clientHeight) return; // other hosts give an output the height that it asks for
    this.#observer.observe(notebook);
    const fits = (room) => {
      root.style.setProperty("--pl-room", `${room}px`);
      return root.offsetHeight <= notebook.clientHeight - WINDOW_MARGIN;
    };
    // Trying a larger size would move what the annotator has scrolled.
    const scrolled = [notebook, ...root.querySelectorAll(SCROLLING)].map((part) => [part, part.scrollTop]);
    if (!fits(MOST_ROOM)) {
      let [low, high] = [LEAST_ROOM, MOST_ROOM];
      while (high - low > 4) {
        const middle = Math.round((low + high) / 2);
        [low, high] = fits(middle) ? [middle, high] : [low, middle];
      }
      fits(low);
    }
    scrolled.forEach(([part, top]) => (part.scrollTop = top));
  }

  // Only when the annotator acts, so that the notebook can still be scrolled.
  reveal() {
    this.fit();
    const root = this.#root;
    const isWanted = root.matches(":focus-within") && root.offsetHeight < innerHeight;
    if (isWanted) root.scrollIntoView({ block: "nearest" });
  }

  close() {
    cancelAnimationFrame(this.#request);
    this.#observer.disconnect();
  }
}
