import { Core } from "../build/wasm/pulse_web_wasm.js";
import type { Voice } from "../js/voice.js";
import type { ClientEvent } from "./events.js";
import { Identity, type Signer } from "./identity.js";
import { load } from "./load.js";
import { type AvatarState, type Poses, STRIDE, toRow } from "./poses.js";
import type * as T from "./types.js";

/**
 * A multiplayer client. Its methods are those of the Rust `Client`, without their time argument.
 * A call with a bad argument, or a message that cannot be sent, throws an `Error` that says why.
 *
 * It keeps its connections up by itself, also while the tab is hidden, until it is closed.
 */
export class GameClient {
  /** The voice chat of the LiveKit rooms. */
  readonly voice: Voice;
  #open: Core | undefined;
  #signer: Signer | undefined;
  readonly #listeners = new Set<(event: ClientEvent) => void>();
  readonly #poses = { addresses: [] as T.Address[], data: new Float32Array() };

  private constructor(options: T.ClientOptions) {
    const loadLiveKit = options.loadLiveKit ?? (() => import("livekit-client"));
    this.#open = new Core(JSON.stringify(options), loadLiveKit, () => this.#afterTurn());
    this.voice = this.#open.voice();
  }

  /** A new guest with this name, heading for the realm at `realmUrl`. */
  static async guest(
    realmUrl: string,
    name: string,
    options?: T.ClientOptions,
  ): Promise<GameClient> {
    const client = await GameClient.connect(realmUrl, await Identity.guest(), options);
    return client.#orClose(() => client.setProfile({ name }));
  }

  /** `identity`, heading for the realm at `realmUrl`, whose rooms and Pulse server it finds. */
  static async connect(
    realmUrl: string,
    identity: Identity,
    options?: T.ClientOptions,
  ): Promise<GameClient> {
    const client = await GameClient.create(options);
    return client.#orClose(() => {
      client.signIn(identity);
      client.join(realmUrl);
      client.poll();
    });
  }

  /** A client that has yet to sign in and join a realm. */
  static async create(options: T.ClientOptions = {}): Promise<GameClient> {
    await load();
    return new GameClient(options);
  }

  /** Tells the servers goodbye and frees the client. Any other call throws from then on. */
  close(): void {
    this.#open?.free();
    this.#open = undefined;
  }

  // Each frame.

  /** Reads what has arrived, runs the timers and sends. Returns the time, as `performance.now()`. */
  poll(): number {
    const now = this.#core.poll();
    this.#afterTurn();
    return now;
  }

  /** What to draw for every peer at `now`, in one typed array. */
  poses(now: number = performance.now()): Poses {
    const poses = this.#poses;
    if (this.#core.update_poses(now)) {
      poses.addresses = this.#core.pose_addresses();
      poses.data = new Float32Array(poses.addresses.length * STRIDE);
    }
    this.#core.copy_poses(poses.data);
    return poses;
  }

  /** The next thing to know or do. */
  pollEvent(): ClientEvent | undefined {
    this.#askSigner();
    const event = parse<ClientEvent>(this.#core.poll_event());
    if (event?.type === "sceneMessage" || event?.type === "packet") {
      event.bytes = this.#core.take_event_bytes();
    }
    return event;
  }

  /**
   * Hands every event to `listener` in place of {@link pollEvent}, also while the tab is hidden.
   * Returns a function that ends this.
   */
  onEvent(listener: (event: ClientEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Sets our avatar's state. The client decides what is sent, where and when. */
  setState(state: AvatarState): void {
    this.#core.set_state(toRow(state), false);
  }

  /** Like {@link setState}, and observers jump there instead of gliding. */
  teleport(state: AvatarState): void {
    this.#core.set_state(toRow(state), true);
  }

  // The account.

  /** Our own wallet, once signed in. */
  get address(): T.Address | undefined {
    return this.#core.address();
  }

  /** Signs in with a key held in this page. */
  signIn(identity: Identity): void {
    this.#signer = undefined;
    this.#core.sign_in(identity.inner);
  }

  /** Signs in with a key held elsewhere. `signer` has 10 s to answer, and 1 s in a ws-room. */
  signInExternal(address: T.Address, signer: Signer): void {
    this.#core.sign_in_external(address);
    this.#signer = signer;
  }

  /** Leaves Pulse and every room until the next sign-in. */
  signOut(): void {
    this.#core.sign_out();
  }

  /** Sets our profile. Raise its version with every change, so that others fetch it again. */
  setProfile(profile: T.Profile): void {
    this.#core.set_profile(JSON.stringify({ version: 1, ...profile }));
  }

  /** Sets our metadata in LiveKit rooms, which is JSON such as `{"lambdasEndpoint":"https://…"}`. */
  setRoomMetadata(metadata: string): void {
    this.#core.set_room_metadata(metadata);
  }

  // The realm and the session.

  /** Goes to the realm at a URL, with its password if it has one, or to a bare name on Pulse. */
  join(realm: string, password?: string): void {
    this.#core.join(realm, password);
  }

  /** Leaves the realm. We neither see nor are seen until the next {@link join}. */
  leave(): void {
    this.#core.signal("leave");
  }

  /** Leaves every room until {@link releaseHold}, as while loading. Pulse stays. */
  hold(): void {
    this.#core.signal("hold");
  }

  /** Ends a hold. */
  releaseHold(): void {
    this.#core.signal("releaseHold");
  }

  /** Tries again, at once, whatever has given up or is waiting to retry. */
  retry(): void {
    this.#core.signal("retry");
  }

  /** Says that a suspended page is back, so that its own stale connection cannot evict it. */
  handleForeground(): void {
    this.#core.signal("handleForeground");
  }

  /** {@link handleForeground}, {@link retry} and {@link releaseHold} together. */
  resume(): void {
    this.#core.signal("resume");
  }

  /** Why a server has ended the session, until it is tried again or reclaimed. */
  get sessionEnd(): T.SessionEnd | undefined {
    return parse(this.#core.session_end());
  }

  /** Connects again after `sessionEnded`. This ends the wallet's session on any other device. */
  reclaimSession(): void {
    this.#core.signal("reclaimSession");
  }

  // Emotes.

  /** Starts an emote whose clip is playing already. */
  playEmote(emote: T.EmoteRequest): void {
    this.requestEmote(emote);
    this.setEmotePlaying(true);
  }

  /** Holds an emote whose clip must load first, until {@link setEmotePlaying} says `true`. */
  requestEmote({ id, duration, mask }: T.EmoteRequest): void {
    this.#core.request_emote(id, duration, mask);
  }

  /** Says whether our avatar is playing an emote. */
  setEmotePlaying(playing: boolean): void {
    this.#core.set_emote_playing(playing);
  }

  /** Ends the playing emote and discards a held one. */
  stopEmote(): void {
    this.#core.signal("stopEmote");
  }

  /** Says whether a clip loops, for the scenes that watch others play it. */
  setEmoteLooping(id: string, looping: boolean): void {
    this.#core.set_emote_looping(id, looping);
  }

  // Other players.

  /** Every remote player, in the order of addresses. On each frame use {@link poses} instead. */
  peers(): T.Peer[] {
    return this.#core.peer_addresses().flatMap((address) => this.peer(address) ?? []);
  }

  /** The remote player with this address. */
  peer(address: T.Address): T.Peer | undefined {
    return parse(this.#core.peer(address));
  }

  /** A remote player's profile, once it is known. */
  peerProfile(address: T.Address): T.Profile | undefined {
    return parse(this.#core.peer_profile(address));
  }

  /** Supplies a profile that the application fetched. */
  setPeerProfile(address: T.Address, profile: T.Profile): void {
    this.#core.set_peer_profile(address, JSON.stringify(profile));
  }

  /** Says where profiles come from: the realm's service, the application, or the service at a URL. */
  setProfileSource(source: "realm" | "application" | `http${string}`): void {
    this.#core.set_profile_source(source);
  }

  /** Replaces the list of blocked wallets. Their avatars, chat, reactions and voices are hidden. */
  setBlocked(wallets: Iterable<T.Address>): void {
    this.#core.set_blocked([...wallets]);
  }

  /** Replaces the list of muted wallets. Their chat and voices are hidden; their avatars stay. */
  setMuted(wallets: Iterable<T.Address>): void {
    this.#core.set_muted([...wallets]);
  }

  /** Whether the wallet is blocked. */
  isBlocked(address: T.Address): boolean {
    return this.#core.is_blocked(address);
  }

  /** Whether the wallet is blocked or muted. */
  isSilenced(address: T.Address): boolean {
    return this.#core.is_silenced(address);
  }

  // Messages.

  /** Sends a line of chat through the rooms, and returns it as others receive it. */
  sendChat(text: string): T.Chat {
    return JSON.parse(this.#core.send_chat(text));
  }

  /** Shows `count` of an emoji above our avatar. */
  sendReaction(emoji: number, count = 1): void {
    this.#core.send_reaction(emoji, count);
  }

  /** Puts an emoji on the line of chat with this id. */
  sendChatReaction(emoji: number, messageId: string): void {
    this.#core.send_chat_reaction(emoji, messageId);
  }

  /** Joins or leaves the room of private and community chat. It is off by default. */
  setPrivateChat(enabled: boolean): void {
    this.#core.set_private_chat(enabled);
  }

  /** From whom a player wants private messages, or nothing if they are not in the chat room. */
  chatPrivacy(address: T.Address): "all" | "onlyFriends" | undefined {
    return this.#core.chat_privacy(address) as "all" | "onlyFriends" | undefined;
  }

  /** Sends a line to one player or to a community, and returns it as others receive it. */
  sendChannelChat(channel: T.Channel, text: string): T.Chat {
    return JSON.parse(this.#core.send_channel_chat(...split(channel), text));
  }

  /** Puts an emoji on the line with this id in a private or community chat. */
  sendChannelReaction(channel: T.Channel, emoji: number, messageId: string): void {
    this.#core.send_channel_reaction(...split(channel), emoji, messageId);
  }

  /** Says which received packets are also reported as they came, in `packet` events. */
  setPacketFilter(filter: "none" | "unhandled" | "all"): void {
    this.#core.set_packet_filter(filter);
  }

  /** Sends an encoded rfc4 `Packet` as it is: by default reliably, in both rooms, to everyone. */
  sendPacket(
    packet: Uint8Array,
    options: { through?: T.RoomKind[]; delivery?: T.Delivery; recipients?: string[] } = {},
  ): void {
    const { through = ["realm", "scene"], delivery = "reliable", recipients = [] } = options;
    this.#core.send_packet(packet, through, delivery, recipients);
  }

  // Scenes.

  /** Says that a scene is running, or has reloaded. While we stand in it, its room is joined. */
  startScene(sceneId: string, scope: T.Scope): void {
    const parcels = scope === "global" ? [] : [scope.base, ...scope.parcels].flat();
    this.#core.start_scene(sceneId, Int32Array.from(parcels));
  }

  /** Says that a scene has stopped. */
  stopScene(sceneId: string): void {
    this.#core.stop_scene(sceneId);
  }

  /** The id of the scene that we stand in. */
  get currentScene(): string | undefined {
    return this.#core.current_scene();
  }

  /** The remote players that a scene sees. */
  scenePlayers(sceneId: string): T.Address[] {
    return this.#core.scene_players(sceneId);
  }

  /** The CRDT messages that a running scene has yet to hear, if there are any. */
  pollSceneBatch(sceneId: string): Uint8Array | undefined {
    return this.#core.poll_scene_batch(sceneId);
  }

  /** Sends a message to the other copies of the current scene, or of a global one. */
  sendSceneMessage(
    sceneId: string,
    kind: T.SceneMessageKind,
    bytes: Uint8Array,
    recipients: string[] = [],
  ): void {
    this.#core.send_scene_message(sceneId, kind, bytes, recipients);
  }

  /** Asks whether we may enter a scene. The answer is a `sceneAccess` event. */
  checkSceneAccess(realmName: string, sceneId: string): void {
    this.#core.check_scene_access(realmName, sceneId);
  }

  // Settings and debugging.

  /** Applies a change that the user made in the application. */
  switch({ pulseServer, ...switches }: T.Switches & { pulseServer?: string }): void {
    if (pulseServer !== undefined) this.#core.set_pulse_server(pulseServer);
    for (const [name, isOn] of Object.entries(switches)) {
      if (isOn !== undefined) this.#core.set_switch(name, isOn);
    }
  }

  /** Takes the remote feature flag for Pulse, which counts while nothing else has a say. */
  setRemoteFlag(enabled: boolean): void {
    this.#core.set_remote_flag(enabled);
  }

  /** Applies the settings in a `decentraland://` link. */
  applyLink(link: string): void {
    this.#core.apply_link(link);
  }

  /** Answers `approvalNeeded` with yes. */
  approveEndpoint(endpoint: string): void {
    this.#core.judge_endpoint(endpoint, true);
  }

  /** Answers `approvalNeeded` with no. */
  rejectEndpoint(endpoint: string): void {
    this.#core.judge_endpoint(endpoint, false);
  }

  /** Reads compressed room movement on this grid, as in a world with bounds of its own. */
  setCompressedGrid(grid: T.ParcelGrid): void {
    this.#core.set_compressed_grid(Int32Array.from(grid));
  }

  /** Everything that a debug panel shows. */
  snapshot(): T.Snapshot {
    return JSON.parse(this.#core.snapshot());
  }

  /** The lines of the Multiplayer Debug panel, with at most `rows` peers. */
  panel(rows = 10): T.PanelSpan[][] {
    return JSON.parse(this.#core.panel(rows));
  }

  get #core(): Core {
    if (!this.#open) throw new Error("the client is closed");
    return this.#open;
  }

  #orClose(setUp: () => void): GameClient {
    try {
      setUp();
      return this;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  #afterTurn(): void {
    this.#askSigner();
    while (this.#open && this.#listeners.size > 0) {
      const event = this.pollEvent();
      if (!event) return;
      for (const listener of [...this.#listeners]) {
        try {
          listener(event);
        } catch (error) {
          reportError(error);
        }
      }
    }
  }

  /** Requests skip the queue of events, which nobody may be reading in a hidden tab. */
  #askSigner(): void {
    for (let signer = this.#signer; signer; signer = this.#signer) {
      const request = this.#open?.poll_sign_request();
      if (!request) return;
      Promise.resolve(request.payload())
        .then(signer)
        .then(
          (chain) => this.#open?.handle_signature(request, true, JSON.stringify(chain ?? null)),
          (error) => this.#open?.handle_signature(request, false, `${error?.message ?? error}`),
        );
    }
  }
}

function parse<Value>(json: string | undefined): Value | undefined {
  return json === undefined ? undefined : JSON.parse(json);
}

function split(channel: T.Channel): [string, boolean] {
  return "community" in channel ? [channel.community, true] : [channel.private, false];
}
