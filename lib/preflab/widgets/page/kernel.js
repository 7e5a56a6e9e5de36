// Requests to the kernel, one at a time, and trying again when it does not reply.

const PATIENCE_MS = 3000;
const LONGEST_WAIT_MS = 30000;

class KernelLink {
  #model;
  #onStall;
  #view = Math.random().toString(36).slice(2);
  #count = 0;
  #timer;
  #awaited = new Map(); // request id -> message type
  isStalled = false;

  constructor(model, { onState, onMedia, onStall }) {
    this.#model = model;
    this.#onStall = onStall;
    const receive = (message, buffers) => {
      if (message.type === "media") return onMedia(message, buffers);
      const reply = this.#awaited.get(message.request);
      // The kernel replies in order, so an answer still awaited after a later reply never arrived.
      const lostAnswer = reply === "hello" && [...this.#awaited.values()].includes("answer");
      if (reply) this.#settle();
      onState(message, { reply, lostAnswer, buffers });
    };
    const probe = () => this.request({ type: "hello" });
    model.on("msg:custom", receive);
    model.on("comm_live_update", probe); // JupyterLab fires this when the kernel restarts
    this.close = () => {
      model.off("msg:custom", receive);
      model.off("comm_live_update", probe);
      this.#settle();
    };
  }

  get isWaiting() {
    return this.#awaited.size > 0;
  }

  request(message) {
    const request = `${this.#view}-${++this.#count}`;
    if (!this.isWaiting) this.#wait(PATIENCE_MS);
    this.#awaited.set(request, message.type);
    this.tell({ ...message, request });
  }

  tell(message) {
    try {
      this.#model.send(message);
    } catch {
      this.#stall(); // the connection is closed
    }
  }

  // A message may be lost while a page or kernel starts. Only a greeting is safe to send twice.
  #wait(ms) {
    this.#timer = setTimeout(() => {
      this.#stall();
      this.request({ type: "hello" });
      this.#wait(Math.min(1.5 * ms, LONGEST_WAIT_MS));
    }, ms);
  }

  #stall() {
    this.isStalled = true;
    this.#onStall();
  }

  #settle() {
    clearTimeout(this.#timer);
    this.#awaited.clear();
    this.isStalled = false;
  }
}
