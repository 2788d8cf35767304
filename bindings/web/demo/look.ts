import type { Parcel } from "pulse-web";

/** A scene, as the demo's server describes it. */
export interface Plot {
  id: string;
  southWest: Parcel;
  northEast: Parcel;
}

/** Everything that is drawn of one player, in Decentraland's axes. */
export interface Figure {
  x: number;
  y: number;
  z: number;
  yaw: number;
  /** Metres per second over the ground. */
  speed: number;
  /** Where the legs are in their stride, in radians. */
  stride: number;
  isVisible: boolean;
  source: "pulse" | "rooms" | "self";
  /** When the player last teleported or appeared. */
  arrivedAt: number;
  color: string;
  name: string;
  emote: string;
  bubble: string;
  bubbleEnds: number;
  /** Whether the scene that we stand in sees the player. */
  isSeen: boolean;
}

export const PARCEL = 16;

/** The demo's emotes, and the sign of each. */
export const EMOTES = new Map([
  ["wave", "👋"],
  ["dance", "🕺"],
  ["clap", "👏"],
  ["robot", "🤖"],
]);

/** A player who has yet to be placed. Their colour is the same in every tab. */
export function newFigure(address: string): Figure {
  const hue = Number.parseInt(address.slice(-4), 16) % 360;
  return {
    ...{ x: 0, y: 0, z: 0, yaw: 0, speed: 0, stride: 0, isVisible: false, arrivedAt: 0 },
    ...{ name: "", emote: "", bubble: "", bubbleEnds: 0, isSeen: false },
    source: "rooms",
    color: `hsl(${hue}, 88%, 68%)`,
  };
}
