import type { Address, Vector } from "./types.js";

/** How many numbers each peer has in {@link Poses.data}. */
export const STRIDE = 18;

/** Where each part of an {@link AvatarState} lies in a peer's numbers. A missing one is NaN. */
export const Field = {
  X: 0,
  Y: 1,
  Z: 2,
  Yaw: 3,
  VelocityX: 4,
  VelocityY: 5,
  VelocityZ: 6,
  MovementBlend: 7,
  SlideBlend: 8,
  HeadYaw: 9,
  HeadPitch: 10,
  PointAtX: 11,
  PointAtY: 12,
  PointAtZ: 13,
  /** One of {@link Glide}. */
  Glide: 14,
  JumpCount: 15,
  /** A sum of {@link Flag}s. */
  Flags: 16,
  /** One of {@link Locomotion}. */
  Locomotion: 17,
} as const;

/** The bits of {@link Field.Flags}. */
export const Flag = {
  Grounded: 1,
  LongJump: 2,
  LongFall: 4,
  Falling: 8,
  Stunned: 16,
  /** A source reports a position. Without this, do not draw the avatar. */
  Visible: 32,
  /** The avatar jumped here since the last frame, so reset whatever follows it. */
  Teleported: 64,
  /** Pulse drives the avatar, and not the rooms. */
  OnPulse: 128,
} as const;

/** The gait that suits an avatar's drawn speed. */
export const Locomotion = { Idle: 0, Walk: 1, Jog: 2, Run: 3 } as const;

/** The state of an avatar's glider. */
export const Glide = { Closed: 0, Opening: 1, Gliding: 2, Closing: 3 } as const;

/** What to draw for every peer. The next call of `poses` reuses it. */
export interface Poses {
  /** Whose the rows are. It is the same array until someone joins or leaves. */
  readonly addresses: readonly Address[];
  /** The numbers of peer `i` begin at `i * STRIDE`. */
  readonly data: Float32Array;
}

/**
 * One moment of an avatar. Axes are Decentraland's: metres, left-handed, Y up, +X east, +Z north.
 * Angles are degrees. A right-handed engine, such as three.js, negates z and yaw.
 */
export interface AvatarState {
  /** World position of the feet. */
  position: Vector;
  /** Metres per second. */
  velocity?: Vector;
  /** Heading: 0 faces +Z and 90 faces +X. */
  yaw?: number;
  /** Animation blend: 0 idle, 1 walk, 2 jog, 3 run. */
  movementBlend?: number;
  /** Sliding blend, from 0 to 1. */
  slideBlend?: number;
  /** Standing on something. It is the one flag that defaults to `true`. */
  grounded?: boolean;
  longJump?: boolean;
  longFall?: boolean;
  falling?: boolean;
  /** Recovering from a hard landing. */
  stunned?: boolean;
  /** World-space heading of the head, if it is steered. */
  headYaw?: number;
  /** Pitch of the head, positive looking down, if it is steered. */
  headPitch?: number;
  /** The world point that the avatar points at. */
  pointAt?: Vector;
  glide?: (typeof Glide)[keyof typeof Glide];
  /** Jumps since the avatar left the ground. */
  jumpCount?: number;
}

const row = new Float32Array(STRIDE);

/** @internal The state as a row, which the next call overwrites. */
export function toRow(state: AvatarState): Float32Array {
  for (let axis = 0; axis < 3; axis++) {
    row[Field.X + axis] = state.position[axis] ?? Number.NaN;
    row[Field.VelocityX + axis] = state.velocity?.[axis] ?? 0;
    row[Field.PointAtX + axis] = state.pointAt?.[axis] ?? Number.NaN;
  }
  row[Field.Yaw] = state.yaw ?? 0;
  row[Field.MovementBlend] = state.movementBlend ?? 0;
  row[Field.SlideBlend] = state.slideBlend ?? 0;
  row[Field.HeadYaw] = state.headYaw ?? Number.NaN;
  row[Field.HeadPitch] = state.headPitch ?? Number.NaN;
  row[Field.Glide] = state.glide ?? Glide.Closed;
  row[Field.JumpCount] = state.jumpCount ?? 0;
  row[Field.Flags] =
    (state.grounded === false ? 0 : Flag.Grounded) |
    (state.longJump ? Flag.LongJump : 0) |
    (state.longFall ? Flag.LongFall : 0) |
    (state.falling ? Flag.Falling : 0) |
    (state.stunned ? Flag.Stunned : 0);
  return row;
}
