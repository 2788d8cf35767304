import type {
  Address,
  Channel,
  Chat,
  Delivery,
  Emote,
  Refusal,
  RoomKind,
  RoomState,
  SceneMessageKind,
  SessionEnd,
  Source,
} from "./types.js";

/** Something that the application should know or do. A later release may add kinds. */
export type ClientEvent = PeerEvent | MessageEvent | SceneEvent | RoomEvent | SessionEvent;

/** Something that happened to a peer. Movement is no event: it is in `poses`. */
export type PeerEvent = { address: Address } & (
  | { type: "peerJoined" | "peerLeft" }
  | { type: "sourceChanged"; source: Source }
  | { type: "emoteStarted"; emote: Emote }
  | { type: "emoteStopped" }
  | { type: "profileChanged" }
  | { type: "profileVersion"; version: number }
  /** No service had the profile. With a source of your own, call `setPeerProfile`. */
  | { type: "profileNeeded"; version: number }
  /** A room still lists the player, but nothing says where they are. */
  | { type: "positionLost" }
  | { type: "peerMetadata"; room: RoomKind; metadata: string }
);

/** What others sent. A negative emoji takes the emoji `~emoji` off a line. */
export type MessageEvent =
  | { type: "chat"; address: Address; chat: Chat }
  | { type: "reaction"; address: Address; emoji: number; count: number }
  | { type: "chatReaction"; address: Address; emoji: number; messageId: string }
  | { type: "channelChat"; address: Address; channel: Channel; chat: Chat }
  | {
      type: "channelReaction";
      address: Address;
      channel: Channel;
      emoji: number;
      messageId: string;
    }
  | {
      type: "sceneMessage";
      /** A wallet, or `authoritative-server`. */
      sender: string;
      sceneId: string;
      kind: SceneMessageKind | "unknown";
      bytes: Uint8Array;
    }
  /** An encoded rfc4 `Packet`, after `setPacketFilter`. */
  | { type: "packet"; room: RoomKind; identity: string; delivery: Delivery; bytes: Uint8Array };

/** A change in who is where, or in what a scene can do. */
export type SceneEvent =
  | { type: "currentSceneChanged"; sceneId?: string }
  | { type: "sceneEntered" | "sceneLeft"; sceneId: string; address: Address }
  /** The scene has run out of entities, and this player has to wait. */
  | { type: "sceneOverflow"; sceneId: string; address: Address }
  /** Scene messages can, or can no longer, travel. */
  | { type: "sceneRoomReady"; sceneId: string; ready: boolean }
  | { type: "sceneServer"; room: RoomKind; isPresent: boolean }
  /** The answer to `checkSceneAccess`. */
  | { type: "sceneAccess"; sceneId: string; access: "allowed" | "unknown" | Refusal };

/** News of the realm and its rooms. */
export type RoomEvent =
  | { type: "realmKnown"; name: string }
  | { type: "roomState"; room: RoomKind; state: RoomState }
  | { type: "privateChatState"; state: RoomState }
  | { type: "roomMetadata"; room: RoomKind; metadata: string }
  /** `retryIn` is in milliseconds, and is missing if there will be no other attempt. */
  | { type: "roomFailed"; part: string; reason: string; retryIn?: number }
  | { type: "roomRefused"; room: RoomKind; sceneId?: string; refusal: Refusal | "unknown" }
  /** Every room was left, until `retry`, another realm or another identity. */
  | { type: "roomsStopped"; reason: string };

/** News of Pulse and of the session as a whole. */
export type SessionEvent =
  | { type: "pulseEstablished" }
  | { type: "pulseLost"; reason: string }
  /** The signer refused or took too long. It is asked again in 2 s. */
  | { type: "signerFailed"; reason: string }
  /** A link or a realm named this Pulse server. Ask the user, then approve or reject it. */
  | { type: "approvalNeeded"; endpoint: string }
  /** A link changed the deployment, to which an identity is tied. Sign in again. */
  | { type: "signedOut" }
  /** Pulse and the rooms have both stopped. Tell the user, and offer `reclaimSession`. */
  | { type: "sessionEnded"; end: SessionEnd }
  /** Unread events were dropped, but no messages. The peers and states are right: read them again. */
  | { type: "overflow"; count: number };
