import { PerspectiveCamera, Scene, Vector3, WebGLRenderer } from "three";
import { Avatars } from "./avatars.js";
import { byId } from "./dom.js";
import { Labels } from "./labels.js";
import type { Figure, Plot } from "./look.js";
import { Scenery } from "./scenery.js";

const BEHIND = 10.5;
const ABOVE = 4.6;

/** The world in 3D. three.js is right-handed, so every z and yaw is negated on the way in. */
export class View {
  readonly #canvas = byId<HTMLCanvasElement>("world");
  /** Missing where the browser would draw without a graphics card. */
  readonly #fast = this.#canvas.getContext("webgl2", { failIfMajorPerformanceCaveat: true });
  readonly #renderer = new WebGLRenderer({ canvas: this.#canvas, antialias: false });
  readonly #camera = new PerspectiveCamera(50, 1, 0.5, 900);
  readonly #scene = new Scene();
  readonly #avatars = new Avatars(this.#scene);
  readonly #labels = new Labels();
  readonly #scenery: Scenery;
  #focus: Vector3 | undefined;

  constructor(plots: Plot[]) {
    this.#scenery = new Scenery(this.#scene, plots);
    addEventListener("resize", () => this.#resize());
    this.#resize();
  }

  draw(
    now: number,
    seconds: number,
    figures: ReadonlyMap<string, Figure>,
    me: Figure,
    heading: number,
    currentScene: string | undefined,
  ): void {
    const [camera, turn] = [this.#camera, (heading * Math.PI) / 180];
    const target = new Vector3(me.x, 2.1, -me.z);
    this.#focus = this.#focus?.lerp(target, 1 - Math.exp(-7 * seconds)) ?? target;
    const { x, z } = this.#focus;
    camera.position.set(x - Math.sin(turn) * BEHIND, ABOVE, z + Math.cos(turn) * BEHIND);
    camera.lookAt(this.#focus);

    this.#scenery.update(now, currentScene);
    this.#avatars.update(now, seconds, figures.values());
    this.#renderer.render(this.#scene, camera);
    this.#labels.update(now, figures, camera);
  }

  #resize(): void {
    this.#renderer.setPixelRatio(Math.min(devicePixelRatio, this.#fast ? 2 : 0.6));
    this.#renderer.setSize(innerWidth, innerHeight, false);
    this.#camera.aspect = innerWidth / innerHeight;
    this.#camera.fov = this.#camera.aspect < 1 ? 72 : 50;
    this.#camera.updateProjectionMatrix();
  }
}
