import type { AvatarState } from "pulse-web";
import type { Controls } from "./controls.js";
import type { Figure } from "./look.js";

const WALK = 5;
const RUN = 10;
const JUMP = 7.5;
const GRAVITY = 20;
/** How far from the middle of the world one can go, in x and in z. */
const REACH = [40, 24] as const;

/** Moves our own figure. */
export class Walker {
  readonly #me: Figure;
  #velocity: [number, number, number] = [0, 0, 0];

  constructor(me: Figure) {
    this.#me = me;
    [me.x, me.z] = [Math.random() * 6 - 3, -10 - Math.random() * 2];
  }

  get state(): AvatarState {
    const { x, y, z, yaw, speed } = this.#me;
    return {
      position: [x, y, z],
      velocity: this.#velocity,
      yaw,
      grounded: y === 0,
      jumpCount: y === 0 ? 0 : 1,
      movementBlend: (speed / RUN) * 3,
    };
  }

  advance(seconds: number, controls: Controls): void {
    const me = this.#me;
    const push = Math.min(Math.hypot(controls.right, controls.forward), 1);
    const course =
      Math.atan2(controls.right, controls.forward) + (controls.heading * Math.PI) / 180;
    const wanted = push * (controls.runs ? RUN : WALK);
    const ease = 1 - Math.exp(-12 * seconds);
    let [vx, vy, vz] = this.#velocity;
    vx += (Math.sin(course) * wanted - vx) * ease;
    vz += (Math.cos(course) * wanted - vz) * ease;
    vy = controls.jumps && me.y === 0 ? JUMP : vy - GRAVITY * seconds;
    controls.jumps = false;

    if (push === 0 && Math.hypot(vx, vz) < 0.1) [vx, vz] = [0, 0];
    if (Math.abs(me.x + vx * seconds) > REACH[0]) vx = 0;
    if (Math.abs(me.z + vz * seconds) > REACH[1]) vz = 0;
    me.x += vx * seconds;
    me.z += vz * seconds;
    me.y = Math.max(me.y + vy * seconds, 0);
    me.speed = Math.hypot(vx, vz);
    if (push > 0) {
      const turn = ((((course * 180) / Math.PI - me.yaw) % 360) + 540) % 360;
      me.yaw += (turn - 180) * ease;
    }
    this.#velocity = [vx, me.y === 0 ? 0 : vy, vz];
  }
}
