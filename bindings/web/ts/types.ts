/** A wallet: `0x` and 40 hex digits. Any case is taken, and lower case is given. */
export type Address = string;
/** X, Y and Z. */
export type Vector = readonly [number, number, number];
/** X and Z of a square of 16 m. */
export type Parcel = readonly [number, number];
/** The lowest X and Z and the highest X and Z of a world's parcels. */
export type ParcelGrid = readonly [number, number, number, number];
/** The island or main room, or the room of the scene that we stand in. */
export type RoomKind = "realm" | "scene";
/** What drives an avatar. */
export type Source = "pulse" | "rooms";
/** How a packet travels. */
export type Delivery = "reliable" | "unreliable";
/** The message bus, state sync, or data published under a topic. */
export type SceneMessageKind = "text" | "binary" | "topic";
/** A conversation with one player, or with the members of a community. */
export type Channel = { private: Address } | { community: string };
/** A scene's ground. A global scene, such as a portable experience, sees everyone. */
export type Scope = { base: Parcel; parcels: readonly Parcel[] } | "global";
/** Why a service turns a player away for good. */
export type Refusal = "banned" | "walletBanned" | "password" | "noAccess" | "notFound" | "removed";

/** The state of a room, or of the Archipelago socket. */
export type RoomState =
  | "none"
  | "connecting"
  | "identifying"
  | "challenge_sent"
  | "connected"
  | "reconnecting"
  | "disconnected"
  | "refused";

/** Where the Pulse connection stands. */
export type PulseState =
  | "off"
  | "down"
  | "connecting"
  | "idle"
  | "signing"
  | "awaiting_response"
  | "established"
  | "dead"
  | "disabled_for_session";

/** The settings that can be turned on and off while running. */
export interface Switches {
  /** Whether to connect to Pulse. By default, whenever a server is named or found. */
  pulse?: boolean;
  /** Whether movement also goes to the realm's room while Pulse carries it. Default: `true`. */
  dualChannel?: boolean;
  /** Whether islands, scene rooms and LiveKit main rooms are joined. Default: `true`. */
  livekit?: boolean;
  /** Whether islands are joined. Default: `true`. */
  archipelago?: boolean;
}

/** What is fixed when a client is made, and where its switches start. */
export interface ClientOptions extends Switches {
  /** A Pulse server such as `https://host:7743/`, in place of the realm's. */
  pulseServer?: string;
  /** The SHA-256, in hex, of that server's self-signed certificates. */
  certificateHashes?: readonly string[];
  /** The name to announce to Pulse in place of the realm's own. */
  pulseRealm?: string;
  /** Decentraland's deployment, such as `org` or `zone`. */
  dclenv?: string;
  /**
   * What the client finds by itself besides the rooms: nothing, the Pulse server that the realm
   * names, or also Decentraland's services for a realm of Decentraland's. Default: `public`.
   */
  discovery?: "off" | "realm" | "public";
  /** The URL of the service that hands out scene rooms, in place of the realm's. */
  gatekeeper?: string;
  /** The Pulse server's grid. Default: Genesis City. */
  grid?: ParcelGrid;
  /** Loads `livekit-client`, when a LiveKit room is first joined. Default: a dynamic `import`. */
  loadLiveKit?: () => Promise<unknown>;
}

/** A profile, as a lambdas service has it. Every key travels. A peer's is the peer's own word. */
export interface Profile {
  name: string;
  /** Rises with every change. Default: 1. */
  version?: number;
  avatar?: { bodyShape?: string; wearables?: string[]; [key: string]: unknown };
  [key: string]: unknown;
}

/** An emote of ours. */
export interface EmoteRequest {
  /** A URN or a built-in name. */
  id: string;
  /** The length of a one-shot in milliseconds. Without it, it plays until it is stopped. */
  duration?: number;
  /** The bones that it moves; 1 is the upper body. */
  mask?: number;
}

/** A peer's emote. */
export interface Emote {
  id: string;
  mask?: number;
  /** Whether it loops, if the player said so. */
  isLooping?: boolean;
}

/** A line of chat. Show a peer's through `textContent`, never as HTML. */
export interface Chat {
  /** The name by which reactions refer to it. */
  id: string;
  text: string;
  /** When its author says it was written, in milliseconds since 1970. */
  sent: number;
}

/** A remote player, as they were when this was read. */
export interface Peer {
  address: Address;
  /** The profile's name, or empty. It is text from a peer. */
  name: string;
  /** The profile version last announced, or 0. */
  profileVersion: number;
  source: Source;
  /** Everything that holds the peer, such as `PULSE* + SCENE + ARCHIPELAGO`. */
  rooms: string;
  /** The newest position as it was reported, without smoothing or delay. */
  position?: Vector;
  emote?: Emote;
  /** How many milliseconds the emote has played, which is where a late avatar starts its clip. */
  emoteElapsed?: number;
}

/** Why a server sent the player away. */
export interface SessionEnd {
  kind: "signedInElsewhere" | "banned" | "kicked";
  reason: string;
}

/** A piece of a line of the Multiplayer Debug panel. */
export interface PanelSpan {
  tone: "plain" | "good" | "pending" | "warning" | "bad" | "muted";
  text: string;
}

/** The state of a client, under the same keys as in every other language and in `pulse --json`. */
export interface Snapshot {
  address: Address | null;
  session_end: string;
  realm_name: string;
  connection_state: "none" | "waiting_identity" | "signed_login" | "archipelago" | "connected";
  main_room_state: RoomState;
  archipelago_state: RoomState;
  island_id: string;
  island_room_state: RoomState;
  scene_room: string;
  scene_room_state: RoomState;
  private_chat_state: RoomState;
  livekit_enabled: boolean;
  archipelago_enabled: boolean;
  last_room_error: string;
  room_counters: Record<`${"packets" | "bytes"}_${"sent" | "received"}`, number>;
  pulse_enabled: boolean;
  pulse_state: PulseState;
  pulse_endpoint: string;
  pulse_realm: string;
  pulse_failures: number;
  pulse_last_disconnect: string;
  pulse_rtt_ms: number | null;
  pulse_rates: Record<`${"packets" | "bytes"}_${"in" | "out"}_per_s`, number>;
  pulse_counters: Record<"deltas" | "stale" | "gaps" | "resyncs", number>;
  dual_channel: boolean;
  peers: {
    address: Address;
    name: string;
    rooms: string;
    position: Vector | null;
    emote: string | null;
    speaking: boolean;
  }[];
  [key: string]: unknown;
}
