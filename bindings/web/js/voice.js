/** @import * as LiveKit from "livekit-client" */

/**
 * Someone who is being received.
 * @typedef {object} Heard
 * @property {LiveKit.RemoteParticipant} participant
 * @property {LiveKit.RemoteTrackPublication} publication
 * @property {Playing} [playing] Set once their audio has arrived.
 */

/**
 * @typedef {object} Playing
 * @property {MediaStreamTrack} track
 * @property {HTMLAudioElement} element Chromium feeds Web Audio only a track that an element plays.
 * @property {MediaStreamAudioSourceNode} source
 * @property {GainNode} volume
 * @property {GainNode} fade
 */

// In metres at the default range, as in the native client.
const DEFAULT_RANGE = 16;
const FULL_GAIN_WITHIN = 3;
const HALF_GAIN_AT = 8;
const RECEIVE_WITHIN = 18;
const KEEP_WITHIN = 22;

const MAX_HEARD = 64;
const MAX_STREAMERS = 8;
const MAX_VOLUME = 4;

/**
 * Voice chat in LiveKit rooms. We speak in the realm's room, and hear every room.
 * A speaker is a wallet address in lower case, or the identity of a streamer.
 */
export class Voice {
  /** @type {Map<LiveKit.Room, boolean>} Each room, and whether we speak in it. */
  #rooms = new Map();
  /** @type {Map<string, Heard>} */
  #heard = new Map();
  /** @type {Map<string, number>} */
  #volumes = new Map();
  /** @type {Set<string>} */
  #muted = new Set();
  /** @type {Map<string, GainNode>} */
  #outputs = new Map();
  /** @type {GainNode | undefined} */
  #mixer;
  /** @type {AudioContext | undefined} */
  #context;
  /** @type {MediaStreamTrack | undefined} */
  #microphone;
  #isMuted = false;
  #range = DEFAULT_RANGE;

  /**
   * Publishes a track from `getUserMedia` in place of any earlier one, or none.
   * @param {MediaStreamTrack | undefined} track
   */
  microphone(track) {
    const earlier = this.#microphone;
    this.#microphone = track;
    this.setMuted(this.#isMuted);
    for (const [room, isSpokenIn] of this.#rooms) {
      if (!isSpokenIn || earlier === track) continue;
      if (earlier) room.localParticipant.unpublishTrack(earlier, false).catch(warn);
      this.#publish(room);
    }
  }

  /**
   * A node with all players in it, each at their volume and faded by their distance. Connect it
   * to `context.destination`. Nobody is received until there is a mixer or an output.
   * @param {AudioContext} context
   * @returns {AudioNode}
   */
  mixer(context) {
    this.#use(context);
    this.#mixer ??= context.createGain();
    for (const { playing } of this.#heard.values()) playing?.fade.connect(this.#mixer);
    return this.#mixer;
  }

  /**
   * A node with one speaker in it, at their volume and whatever their distance, for a `PannerNode`.
   * @param {AudioContext} context
   * @param {string} speaker
   * @returns {AudioNode}
   */
  output(context, speaker) {
    this.#use(context);
    const name = speaker.toLowerCase();
    const output = this.#outputs.get(name) ?? context.createGain();
    this.#outputs.set(name, output);
    this.#heard.get(name)?.playing?.volume.connect(output);
    return output;
  }

  /**
   * Forgets a speaker's output. Call it when their avatar goes.
   * @param {string} speaker
   */
  removeOutput(speaker) {
    this.#outputs.get(speaker.toLowerCase())?.disconnect();
    this.#outputs.delete(speaker.toLowerCase());
  }

  /**
   * Stops or resumes sending. The track stays published, so that resuming is immediate.
   * @param {boolean} isMuted
   */
  setMuted(isMuted) {
    this.#isMuted = isMuted;
    if (this.#microphone) this.#microphone.enabled = !isMuted;
  }

  /** Whether our microphone is muted. */
  isMuted() {
    return this.#isMuted;
  }

  /** Everyone who can be heard now, speaking or not: at most the 64 nearest. */
  speakers() {
    return [...this.#heard].filter(([, heard]) => heard.playing).map(([speaker]) => speaker);
  }

  /**
   * Whether a speaker who can be heard is speaking, as the LiveKit server judges it.
   * @param {string} speaker
   */
  isSpeaking(speaker) {
    return this.#heard.get(speaker.toLowerCase())?.participant.isSpeaking ?? false;
  }

  /**
   * Sets a speaker's volume, from 0 to 4. The default is 1, which NaN restores.
   * @param {string} speaker
   * @param {number} volume
   */
  setVolume(speaker, volume) {
    if (volume === 1 || Number.isNaN(volume)) this.#volumes.delete(speaker.toLowerCase());
    else this.#volumes.set(speaker.toLowerCase(), clamp(volume, MAX_VOLUME));
  }

  /**
   * Stops or resumes hearing one speaker. Their audio is then not received at all.
   * @param {string} speaker
   * @param {boolean} isMuted
   */
  setSpeakerMuted(speaker, isMuted) {
    if (isMuted) this.#muted.add(speaker.toLowerCase());
    else this.#muted.delete(speaker.toLowerCase());
  }

  /**
   * Sets the distance at which players fall silent; the default is 16. With `Infinity` all are
   * heard at full volume, and with 0 only streamers are heard.
   * @param {number} metres
   */
  setRange(metres) {
    this.#range = Math.max(metres, 0) || 0;
  }

  /**
   * By default 1 up to 3 m, a half at 8 m and 0 from 16 m on.
   * @param {number} metres
   */
  distanceGain(metres) {
    /** @type {(from: number, to: number) => number} */
    const fade = (from, to) => clamp((to - this.#scale(metres)) / (to - from), 1);
    return (fade(FULL_GAIN_WITHIN, HALF_GAIN_AT) + fade(HALF_GAIN_AT, DEFAULT_RANGE)) / 2;
  }

  /**
   * @internal
   * @param {LiveKit.Room} room
   * @param {boolean} isSpokenIn
   * @param {AbortSignal} leaving
   */
  addRoom(room, isSpokenIn, leaving) {
    this.#rooms.set(room, isSpokenIn);
    if (isSpokenIn) this.#publish(room);
    leaving.addEventListener("abort", () => {
      this.#rooms.delete(room);
      if (this.#rooms.size === 0) this.update(() => Number.NaN);
    });
  }

  /**
   * Chooses whom to receive, and how loud. The client calls it several times a second.
   * @internal
   * @param {(speaker: string) => number} distanceOf Infinite for a player without a position, and
   *   NaN for anyone who is not to be heard.
   */
  update(distanceOf) {
    let streamers = 0;
    const candidates = [...this.#publishers()].flatMap(([speaker, heard]) => {
      const isStreamer = speaker.endsWith("-streamer");
      if (isStreamer && ++streamers > MAX_STREAMERS) return [];
      const metres = isStreamer ? -1 : distanceOf(speaker);
      const limit = this.#heard.has(speaker) ? KEEP_WITHIN : RECEIVE_WITHIN;
      const isNear = isStreamer || (!Number.isNaN(metres) && this.#scale(metres) <= limit);
      return isNear ? [{ speaker, heard, metres }] : [];
    });
    const chosen = candidates.sort((a, b) => a.metres - b.metres || 0).slice(0, MAX_HEARD);
    for (const [speaker, heard] of this.#heard) {
      if (chosen.some((it) => it.heard.publication === heard.publication)) continue;
      stop(heard);
      heard.publication.setSubscribed(false);
      this.#heard.delete(speaker);
    }
    for (const { speaker, heard, metres } of chosen) {
      if (!this.#heard.has(speaker)) {
        this.#heard.set(speaker, heard);
        heard.publication.setSubscribed(true);
      }
      this.#play(speaker, metres < 0 ? 0 : this.distanceGain(metres));
    }
  }

  /** Who has audio to offer. One who speaks in both rooms is heard once. */
  #publishers() {
    /** @type {Map<string, Heard>} */
    const publishers = new Map();
    for (const room of this.#context ? this.#rooms.keys() : []) {
      for (const participant of room.remoteParticipants.values()) {
        const speaker = participant.identity.toLowerCase();
        const [publication] = participant.audioTrackPublications.values();
        if (publication && !this.#muted.has(speaker) && !publishers.has(speaker)) {
          publishers.set(speaker, { participant, publication });
        }
      }
    }
    return publishers;
  }

  /**
   * @param {string} speaker
   * @param {number} gain In the mixer.
   */
  #play(speaker, gain) {
    const [heard, context] = [this.#heard.get(speaker), this.#context];
    const track = heard?.publication.track?.mediaStreamTrack;
    if (!heard || !context || !track) return;
    if (heard.playing?.track !== track) {
      stop(heard);
      const stream = new MediaStream([track]);
      const element = Object.assign(new Audio(), { muted: true, srcObject: stream });
      element.play().catch(() => {});
      const source = context.createMediaStreamSource(stream);
      const [volume, fade] = [new GainNode(context, { gain: 0 }), new GainNode(context, { gain })];
      source.connect(volume).connect(fade);
      if (this.#mixer) fade.connect(this.#mixer);
      const output = this.#outputs.get(speaker);
      if (output) volume.connect(output);
      heard.playing = { track, element, source, volume, fade };
    }
    const volume = this.#volumes.get(speaker) ?? 1;
    heard.playing.volume.gain.setTargetAtTime(volume, context.currentTime, 0.05);
    heard.playing.fade.gain.setTargetAtTime(gain, context.currentTime, 0.05);
  }

  /** @param {LiveKit.Room} room */
  #publish(room) {
    if (!this.#microphone) return;
    const source = /** @type {LiveKit.Track.Source} */ ("microphone");
    room.localParticipant
      .publishTrack(this.#microphone, { source })
      // Publishing switches a track on.
      .then(() => this.setMuted(this.#isMuted), warn);
  }

  /** @param {AudioContext} context */
  #use(context) {
    this.#context ??= context;
    if (this.#context !== context) throw new Error("voice plays in one AudioContext only");
  }

  /**
   * The distance that means as much at the default range.
   * @param {number} metres
   */
  #scale(metres) {
    if (this.#range === Number.POSITIVE_INFINITY) return 0;
    return this.#range === 0 ? Number.POSITIVE_INFINITY : (metres * DEFAULT_RANGE) / this.#range;
  }
}

/** @param {Heard} heard */
function stop(heard) {
  if (!heard.playing) return;
  const { element, source, volume, fade } = heard.playing;
  element.srcObject = null;
  for (const node of [source, volume, fade]) node.disconnect();
  delete heard.playing;
}

/** @type {(value: number, most: number) => number} */
const clamp = (value, most) => Math.min(Math.max(value, 0), most);

/** @param {unknown} error */
function warn(error) {
  console.warn("the microphone could not be published or withdrawn:", error);
}
