/** @import { Bell } from "./bell.js" */

// What waits for the client is one run of records: a kind, a little-endian length of four bytes,
// and that many bytes. So a frame crosses into the wasm once, however many datagrams it has.
const DATAGRAM = 0;
const STREAM = 1;
const CONNECTED = 2;
const CLOSED = 3;
const FAILED = 4;
const ROUND_TRIP = 5;
const HEADER_BYTES = 5;

/** Datagrams wait for the next frame, unless this much has piled up. */
const RING_AT_BYTES = 64 << 10;
/** Past this, datagrams are dropped. */
const MAX_DATAGRAM_BACKLOG = 1 << 20;
/** Past this, the link fails. */
const MAX_BACKLOG = 4 << 20;
const MAX_UNSENT_FRAMES = 256;
const MAX_UNSENT_DATAGRAMS = 4;
/** An older input is not worth sending, and a burst of them would count as a flood. */
const DATAGRAM_MAX_AGE_MS = 300;
/** A stream breaks just before the session's close code arrives. */
const CLOSE_CODE_WAIT_MS = 500;
const STATS_INTERVAL_MS = 1000;
const LEAVING = 1;

/** One WebTransport session with a Pulse server. It moves bytes; the framing is the core's. */
export class Link {
  #bell;
  #records = new Uint8Array(16 << 10);
  #length = 0;
  #hasEnded = false;
  /** @type {WebTransport | undefined} */
  #session;
  /** @type {WritableStreamDefaultWriter<Uint8Array> | undefined} */
  #stream;
  /** @type {WritableStreamDefaultWriter<Uint8Array> | undefined} */
  #datagrams;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #statsTimer;

  /**
   * @param {Bell} bell
   * @param {string} url
   * @param {string[]} hashes The SHA-256 of each certificate to accept, in hex.
   * @param {string | undefined} aboutUrl A realm's `/about`, which may list more of them.
   */
  constructor(bell, url, hashes, aboutUrl) {
    this.#bell = bell;
    this.#run(url, hashes, aboutUrl).catch((error) => this.#break(error));
  }

  unreadBytes() {
    return this.#length;
  }

  /** @param {Uint8Array} target Exactly `unreadBytes()` long. */
  readInto(target) {
    target.set(this.#records.subarray(0, this.#length));
    this.#length = 0;
  }

  /** @param {Uint8Array} frame */
  sendFrame(frame) {
    if ((this.#stream?.desiredSize ?? 0) < -MAX_UNSENT_FRAMES) {
      this.#fail("the server has stopped reading");
    } else {
      this.#stream?.write(frame.slice()).catch((error) => this.#break(error));
    }
  }

  /** @param {Uint8Array} datagram */
  sendDatagram(datagram) {
    if ((this.#datagrams?.desiredSize ?? 0) > -MAX_UNSENT_DATAGRAMS) {
      this.#datagrams?.write(datagram.slice()).catch(() => {});
    }
  }

  close() {
    this.#hasEnded = true;
    clearInterval(this.#statsTimer);
    this.#session?.close({ closeCode: LEAVING });
    this.#session = this.#stream = this.#datagrams = undefined;
  }

  /**
   * @param {string} url
   * @param {string[]} hashes
   * @param {string | undefined} aboutUrl
   */
  async #run(url, hashes, aboutUrl) {
    if (typeof WebTransport === "undefined") {
      const lack = isSecureContext ? "this browser" : "a page that is not https or localhost";
      return this.#fail(`${lack} has no WebTransport`);
    }
    const pins = [...hashes, ...(aboutUrl ? await publishedHashes(aboutUrl) : [])].map(toPin);
    if (this.#hasEnded) return;
    const session = new WebTransport(url, pins.length ? { serverCertificateHashes: pins } : {});
    this.#session = session;
    // From the start, because a refusal closes the session before its stream can open.
    session.closed.then(
      ({ closeCode }) => this.#end(CLOSED, toBytes(closeCode ?? 0)),
      (error) => (this.#stream ? this.#end(CLOSED, toBytes(0)) : this.#fail(error)),
    );
    await session.ready;
    const stream = await session.createBidirectionalStream();
    if (this.#hasEnded) return;

    /** @type {WebTransportDatagramDuplexStream & { createWritable?: () => WritableStream }} */
    const datagrams = session.datagrams;
    datagrams.outgoingMaxAge = DATAGRAM_MAX_AGE_MS;
    // The default holds one datagram, and a server sends a whole tick's at once.
    datagrams.incomingHighWaterMark = 4096;
    this.#datagrams = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
    this.#stream = stream.writable.getWriter();
    this.#statsTimer = setInterval(() => this.#measure(session), STATS_INTERVAL_MS);
    this.#push(CONNECTED, new Uint8Array());
    await Promise.race([
      this.#read(stream.readable, STREAM),
      this.#read(datagrams.readable, DATAGRAM),
    ]);
    this.#break("the server ended the stream");
  }

  /**
   * @param {ReadableStream<Uint8Array>} readable
   * @param {number} kind
   */
  async #read(readable, kind) {
    const reader = readable.getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      if (this.#length > MAX_BACKLOG) this.#fail("the client was not polled for too long");
      if (kind === STREAM || this.#length < MAX_DATAGRAM_BACKLOG) this.#push(kind, next.value);
    }
  }

  /** @param {WebTransport & { getStats?: () => Promise<{ smoothedRtt?: number }> }} session */
  async #measure(session) {
    const millis = (await session.getStats?.().catch(() => undefined))?.smoothedRtt;
    if (millis !== undefined) this.#push(ROUND_TRIP, toBytes(millis * 1000));
  }

  /**
   * @param {number} kind
   * @param {Uint8Array} bytes
   */
  #push(kind, bytes) {
    if (this.#hasEnded) return;
    const start = this.#length;
    const size = bytes.length;
    this.#length += HEADER_BYTES + size;
    if (this.#length > this.#records.length) {
      const larger = new Uint8Array(2 * this.#length);
      larger.set(this.#records);
      this.#records = larger;
    }
    const records = this.#records;
    records[start] = kind;
    for (let index = 0; index < 4; index++) records[start + 1 + index] = size >>> (8 * index);
    records.set(bytes, start + HEADER_BYTES);
    if (kind !== DATAGRAM || this.#length > RING_AT_BYTES) this.#bell.ring();
  }

  /** @param {unknown} cause */
  #break(cause) {
    setTimeout(() => this.#fail(cause), CLOSE_CODE_WAIT_MS);
  }

  /** @param {unknown} cause */
  #fail(cause) {
    const text = cause instanceof Error ? cause.message : String(cause);
    this.#end(FAILED, new TextEncoder().encode(text));
  }

  /**
   * @param {number} kind
   * @param {Uint8Array} bytes
   */
  #end(kind, bytes) {
    this.#push(kind, bytes);
    this.close();
  }
}

/**
 * Asked before every attempt, because a server that restarts makes itself a new certificate.
 * @param {string} aboutUrl
 * @returns {Promise<string[]>}
 */
async function publishedHashes(aboutUrl) {
  try {
    const signal = AbortSignal.timeout(5000);
    const answer = await fetch(aboutUrl, { cache: "no-store", credentials: "omit", signal });
    /** @type {unknown[]} */
    const listed = (await answer.json()).comms.pulseCertificateHashes;
    return listed.slice(0, 8).map(String).filter(isHash);
  } catch {
    // The browser's own roots decide.
    return [];
  }
}

/** @param {string} text */
function isHash(text) {
  return /^[0-9a-f]{64}$/i.test(text);
}

/** @param {string} hex */
function toPin(hex) {
  if (!isHash(hex)) throw new Error("a certificate's hash must be 64 hex digits");
  const value = Uint8Array.from(hex.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
  return { algorithm: "sha-256", value };
}

/** @param {number} number */
function toBytes(number) {
  return Uint8Array.of(number, number >>> 8, number >>> 16, number >>> 24);
}
