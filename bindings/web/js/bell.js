// The files in this folder are the drivers. wasm-bindgen copies each of them into a program's
// output as it is, so they are JavaScript with checked types, and import only types from each other.

const TICK_MS = 50;

/** Wakes a spawned client when input has arrived, and twenty times a second besides. */
export class Bell {
  /** @type {((hasInput: boolean) => void) | undefined} */
  #listener;
  #isRinging = false;
  #stopTicking = () => {};

  /** @param {(hasInput: boolean) => void} listener */
  listen(listener) {
    this.#listener = listener;
    const tick = () => this.#listener?.(false);
    // A hidden page's own timers run once a second or once a minute. A worker's keep their pace.
    const script = `setInterval(() => postMessage(0), ${TICK_MS})`;
    const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
    const worker = new Worker(url);
    worker.onmessage = tick;
    /** @type {ReturnType<typeof setInterval> | undefined} */
    let interval;
    // The page's Content-Security-Policy forbids the worker.
    worker.onerror = () => {
      interval ??= setInterval(tick, TICK_MS);
    };
    this.#stopTicking = () => {
      worker.onerror = null;
      worker.terminate();
      URL.revokeObjectURL(url);
      clearInterval(interval);
    };
  }

  /** Calls the listener soon, but never from inside a call of the client's own. */
  ring() {
    if (this.#isRinging || !this.#listener) return;
    this.#isRinging = true;
    queueMicrotask(() => {
      this.#isRinging = false;
      this.#listener?.(true);
    });
  }

  stop() {
    this.#listener = undefined;
    this.#stopTicking();
  }
}
