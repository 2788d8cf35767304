/** @import { Port } from "./port.js" */

const MAX_BODY_BYTES = 1 << 20;
const MAX_UNSENT_BYTES = 4 << 20;

/**
 * One request. Redirects are not followed, because a signature is good for one path only.
 * @param {Port} port
 * @param {string} method
 * @param {string} url
 * @param {string[][]} headers Pairs of a name and a value.
 * @param {string | undefined} body
 */
export async function request(port, method, url, headers, body) {
  try {
    const response = await fetch(url, {
      method,
      headers: /** @type {[string, string][]} */ (headers),
      body: body ?? null,
      cache: "no-store",
      credentials: "omit",
      redirect: "error",
      signal: port.signal,
    });
    const reader = response.body?.getReader();
    const chunks = [];
    let size = 0;
    for (let next = await reader?.read(); next?.value; next = await reader?.read()) {
      size += next.value.length;
      if (size > MAX_BODY_BYTES) return port.fail(`${hostOf(url)}: the answer is over 1 MiB`);
      chunks.push(next.value);
    }
    const bytes = new Uint8Array(await new Blob(chunks).arrayBuffer());
    const text = response.headers.get("retry-after") ?? "";
    port.end({ kind: "response", number: response.status, text, bytes });
  } catch {
    // A browser does not tell a page which of the two it was.
    port.fail(`${hostOf(url)}: no answer, or none that this page's origin may read`);
  }
}

/** One binary WebSocket. */
export class Socket {
  #port;
  /** @type {WebSocket | undefined} */
  #socket;

  /**
   * @param {Port} port
   * @param {string} url
   * @param {string} subprotocol
   */
  constructor(port, url, subprotocol) {
    this.#port = port;
    try {
      this.#socket = new WebSocket(url, subprotocol || []);
    } catch {
      port.fail(`${hostOf(url)}: this page may not open that WebSocket; https pages need wss`);
      return;
    }
    const socket = this.#socket;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => port.report({ kind: "opened" });
    socket.onmessage = ({ data }) => {
      if (!(data instanceof ArrayBuffer)) return;
      if (data.byteLength > MAX_BODY_BYTES) port.fail(`${hostOf(url)}: a frame is over 1 MiB`);
      else port.report({ kind: "frame", bytes: new Uint8Array(data) });
    };
    socket.onclose = ({ code }) => port.fail(`${hostOf(url)}: the socket closed (code ${code})`);
    port.signal.addEventListener("abort", () => socket.close());
  }

  /** @param {Uint8Array<ArrayBuffer>} frame */
  send(frame) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    if (this.#socket.bufferedAmount > MAX_UNSENT_BYTES) {
      this.#port.fail("more than 4 MiB waited to be sent");
    } else {
      this.#socket.send(frame.slice());
    }
  }
}

/**
 * The one part of a URL that holds no token.
 * @param {string} url
 */
function hostOf(url) {
  return URL.canParse(url) ? new URL(url).host : "a bad URL";
}
