/** @import * as LiveKit from "livekit-client" */
/** @import { Port } from "./port.js" */
/** @import { Voice } from "./voice.js" */

const MAX_UNSENT_BYTES = 4 << 20;
/** Past this, unreliable data is dropped, since it would arrive too late. */
const MAX_UNSENT_UNRELIABLE_BYTES = 64 << 10;
/** How long what was sent before leaving may take to go out. */
const LEAVE_GRACE_MS = 2000;

/** One LiveKit room, on `livekit-client`. */
export class Room {
  #port;
  /** @type {LiveKit.Room | undefined} Set once it is joined. */
  #room;
  /** @type {Promise<unknown>} Keeps reliable sends in their order. */
  #sent;
  #unsentBytes = 0;

  /**
   * @param {Port} port
   * @param {() => Promise<typeof LiveKit>} load
   * @param {string} url
   * @param {string} token
   * @param {Voice | undefined} voice
   * @param {boolean} isSpokenIn Whether our microphone goes to this room.
   */
  constructor(port, load, url, token, voice, isSpokenIn) {
    this.#port = port;
    this.#sent = this.#join(load, url, token).then(
      () => {
        if (this.#room && !port.signal.aborted) voice?.addRoom(this.#room, isSpokenIn, port.signal);
      },
      (error) => port.fail(`LiveKit: ${error?.message ?? error}`.replaceAll(token, "<hidden>")),
    );
  }

  /**
   * @param {Uint8Array} bytes
   * @param {boolean} reliable
   * @param {string[]} destinationIdentities
   * @param {string | undefined} topic
   */
  send(bytes, reliable, destinationIdentities, topic) {
    const data = bytes.slice();
    const options = { reliable, destinationIdentities, ...(topic === undefined ? {} : { topic }) };
    const publish = async () => {
      try {
        await this.#room?.localParticipant.publishData(data, options);
      } catch {
        if (reliable) this.#port.fail("LiveKit refused a packet");
      }
      this.#unsentBytes -= data.length;
    };
    if (this.#unsentBytes > (reliable ? MAX_UNSENT_BYTES : MAX_UNSENT_UNRELIABLE_BYTES)) {
      if (reliable) this.#port.fail("more than 4 MiB waited to be sent");
      return;
    }
    this.#unsentBytes += data.length;
    if (reliable) this.#sent = this.#sent.then(publish);
    else void publish();
  }

  /** @param {string} metadata */
  setMetadata(metadata) {
    this.#sent = this.#sent.then(() => {
      // A token need not allow it, and the room works without.
      this.#room?.localParticipant.setMetadata(metadata).catch(() => {});
    });
  }

  /**
   * @param {() => Promise<typeof LiveKit>} load
   * @param {string} url
   * @param {string} token
   */
  async #join(load, url, token) {
    const port = this.#port;
    const livekit = await load();
    if (port.signal.aborted) return;
    // The microphone's track is the application's, and outlives each room.
    const room = new livekit.Room({ stopLocalTrackOnUnpublish: false });
    port.signal.addEventListener("abort", async () => {
      const grace = new Promise((resolve) => setTimeout(resolve, LEAVE_GRACE_MS));
      if (this.#room) await Promise.race([this.#sent, grace]);
      await room.disconnect(false);
    });
    // It may come while the connection is still being made.
    room.on("dataReceived", (bytes, sender, kind, topic, _encryption, identity) => {
      const isLossy = kind === livekit.DataPacket_Kind.LOSSY;
      const text = sender?.identity ?? identity;
      const detail = topic ?? "";
      if (text) port.report({ kind: isLossy ? "unreliableData" : "data", text, detail, bytes });
    });
    try {
      await room.connect(url, token, { autoSubscribe: false });
    } catch (error) {
      const status = error instanceof livekit.ConnectionError ? error.status : undefined;
      if (status !== 401 && status !== 403) throw error;
      return port.end({ kind: "left" });
    }
    this.#room = room;
    this.#follow(room);
  }

  /** @param {LiveKit.Room} room */
  #follow(room) {
    const port = this.#port;
    /** @param {LiveKit.Participant} participant */
    const present = ({ identity, metadata, isLocal }) => {
      if (!isLocal) port.report({ kind: "participant", text: identity, detail: metadata ?? "" });
    };
    const opened = () => {
      port.report({ kind: "opened" });
      port.report({ kind: "roomMetadata", text: room.metadata ?? "" });
      room.remoteParticipants.forEach(present);
    };
    room
      .on("participantConnected", present)
      .on("participantMetadataChanged", (_, participant) => present(participant))
      .on("participantDisconnected", ({ identity: text }) => {
        port.report({ kind: "participantLeft", text });
      })
      .on("roomMetadataChanged", (text) => port.report({ kind: "roomMetadata", text }))
      .on("reconnecting", () => port.report({ kind: "reconnecting" }))
      .on("reconnected", opened)
      .on("disconnected", (number) => {
        if (number) port.end({ kind: "left", number });
        else port.fail("the connection to LiveKit was lost");
      });
    room.engine.on("tokenRefreshed", (text) => port.report({ kind: "tokenRefreshed", text }));
    opened();
  }
}
