/** @import { Bell } from "./bell.js" */

/**
 * One `RoomInput` of the core; `src/rooms.rs` says what each field means for each kind.
 * @typedef {object} Input
 * @property {"response" | "opened" | "frame" | "reconnecting" | "participant" | "participantLeft"
 *   | "data" | "unreliableData" | "roomMetadata" | "tokenRefreshed" | "left" | "failed"} kind
 * @property {string} [text]
 * @property {string} [detail]
 * @property {number} [number]
 * @property {Uint8Array} [bytes]
 */

const MAX_UNREAD_BYTES = 4 << 20;
/** What an input counts for besides its content. */
const INPUT_BYTES = 128;

/** Where the inputs of one request, socket or room wait for the client. */
export class Port {
  #bell;
  #closing = new AbortController();
  /** @type {Input[]} Oldest first. */
  #arrived = [];
  /** @type {Input[]} Oldest last. */
  #ready = [];
  #bytes = 0;

  /** @param {Bell} bell */
  constructor(bell) {
    this.#bell = bell;
  }

  /** Aborts when the connection is over, whichever side ended it. */
  get signal() {
    return this.#closing.signal;
  }

  /** @param {Input} input */
  report(input) {
    if (this.#bytes < (input.kind === "unreliableData" ? MAX_UNREAD_BYTES / 2 : MAX_UNREAD_BYTES)) {
      this.#push(input);
    } else if (input.kind !== "unreliableData") {
      this.fail("more than 4 MiB arrived while the client was not polled");
    }
  }

  /** @param {Input} input The last one. */
  end(input) {
    this.#push(input);
    this.close();
  }

  /** @param {unknown} cause */
  fail(cause) {
    this.end({ kind: "failed", text: cause instanceof Error ? cause.message : String(cause) });
  }

  close() {
    this.#closing.abort();
  }

  next() {
    if (this.#ready.length === 0 && this.#arrived.length > 0) {
      [this.#ready, this.#arrived] = [this.#arrived.reverse(), this.#ready];
    }
    const input = this.#ready.pop();
    if (input) this.#bytes -= sizeOf(input);
    return input;
  }

  /** @param {Input} input */
  #push(input) {
    if (this.signal.aborted) return;
    this.#arrived.push(input);
    this.#bytes += sizeOf(input);
    this.#bell.ring();
  }
}

/** @param {Input} input */
function sizeOf({ text, detail, bytes }) {
  return INPUT_BYTES + (text?.length ?? 0) + (detail?.length ?? 0) + (bytes?.length ?? 0);
}
