/**
 * A whole multiplayer client for a page: avatars, profiles, chat, voice and the players in scenes.
 * Start with {@link GameClient.guest}.
 * @module
 */

export type { Voice } from "../js/voice.js";
export { GameClient } from "./client.js";
export type * from "./events.js";
export { type AuthLink, Identity, type Signer, type Wallet } from "./identity.js";
export { load } from "./load.js";
export { type AvatarState, Field, Flag, Glide, Locomotion, type Poses, STRIDE } from "./poses.js";
export type * from "./types.js";
