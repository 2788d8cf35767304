import {
  type BufferGeometry,
  CapsuleGeometry,
  CircleGeometry,
  Color,
  InstancedMesh,
  type Material,
  MeshBasicMaterial,
  MeshLambertMaterial,
  Object3D,
  RingGeometry,
  type Scene,
  SphereGeometry,
} from "three";
import type { Figure } from "./look.js";

const MAX_FIGURES = 512;
const ARRIVAL_MS = 500;
const RING_COLORS = { pulse: "#4be3d0", rooms: "#ffb454", self: "#ffffff" };

/** One shape, drawn once for each joint that wears it, in a single call. */
class Part {
  readonly mesh: InstancedMesh;
  static readonly #color = new Color();

  constructor(scene: Scene, geometry: BufferGeometry, material: Material) {
    this.mesh = new InstancedMesh(geometry, material, 4 * MAX_FIGURES);
    this.mesh.frustumCulled = false;
    this.mesh.setColorAt(0, Part.#color);
    scene.add(this.mesh);
  }

  put(joint: Object3D, color: string): void {
    this.mesh.setMatrixAt(this.mesh.count, joint.matrixWorld);
    this.mesh.setColorAt(this.mesh.count++, Part.#color.set(color));
  }
}

function joint(parent: Object3D, x: number, y: number): Object3D {
  const child = new Object3D();
  child.position.set(x, y, 0);
  parent.add(child);
  return child;
}

/** The players: small robots, each on a ring whose colour says what drives it. */
export class Avatars {
  readonly #parts;
  // One skeleton, posed for each figure in turn. It faces -z.
  readonly #root = new Object3D();
  readonly #hips = joint(this.#root, 0, 0.6);
  readonly #head = joint(this.#hips, 0, 0.98);
  readonly #arms = [joint(this.#hips, -0.4, 0.56), joint(this.#hips, 0.4, 0.56)] as const;
  readonly #legs = [joint(this.#hips, -0.16, 0), joint(this.#hips, 0.16, 0)] as const;
  readonly #ground = new Object3D();

  constructor(scene: Scene) {
    const lit = new MeshLambertMaterial();
    const glowing = new MeshBasicMaterial({ transparent: true });
    const shade = new MeshBasicMaterial({ transparent: true, opacity: 0.4, depthWrite: false });
    const part = (geometry: BufferGeometry, material: Material = lit): Part =>
      new Part(scene, geometry, material);
    const eye = (x: number): BufferGeometry =>
      new CapsuleGeometry(0.04, 0.07, 2, 6).translate(x, 0.01, -0.375);
    this.#parts = {
      body: part(new CapsuleGeometry(0.33, 0.24, 4, 14).translate(0, 0.28, 0)),
      limb: part(new CapsuleGeometry(0.11, 0.38, 3, 8).translate(0, -0.3, 0)),
      head: part(new SphereGeometry(0.38, 16, 10).scale(1.1, 0.92, 1)),
      // A patch of a slightly larger head.
      visor: part(new SphereGeometry(0.39, 12, 4, 3.75, 1.92, 1.1, 0.9).scale(1.1, 0.92, 1)),
      leftEye: part(eye(-0.13), glowing),
      rightEye: part(eye(0.13), glowing),
      antenna: part(new SphereGeometry(0.08, 8, 6).translate(0, 0.42, 0), glowing),
      shadow: part(new CircleGeometry(0.56, 20).rotateX(-Math.PI / 2), shade),
      ring: part(new RingGeometry(0.64, 0.72, 28).rotateX(-Math.PI / 2), glowing),
    };
  }

  update(now: number, seconds: number, figures: Iterable<Figure>): void {
    const parts = this.#parts;
    for (const { mesh } of Object.values(parts)) mesh.count = 0;
    for (const figure of figures) {
      if (!figure.isVisible || parts.body.mesh.count === MAX_FIGURES) continue;
      this.#pose(figure, now, seconds);
      parts.body.put(this.#hips, figure.color);
      for (const limb of [...this.#arms, ...this.#legs]) parts.limb.put(limb, figure.color);
      parts.head.put(this.#head, "#ffffff");
      parts.visor.put(this.#head, "#171236");
      for (const light of [parts.leftEye, parts.rightEye, parts.antenna]) {
        light.put(this.#head, figure.color);
      }
      parts.shadow.put(this.#ground, "#0a0620");
      parts.ring.put(this.#ground, RING_COLORS[figure.source]);
    }
    for (const { mesh } of Object.values(parts)) {
      mesh.instanceMatrix.needsUpdate = true;
      if (mesh.instanceColor) mesh.instanceColor.needsUpdate = true;
    }
  }

  #pose(figure: Figure, now: number, seconds: number): void {
    const [root, hips, head] = [this.#root, this.#hips, this.#head];
    const [[leftArm, rightArm], [leftLeg, rightLeg]] = [this.#arms, this.#legs];
    const arrival = 1 - (1 - Math.min((now - figure.arrivedAt) / ARRIVAL_MS, 1)) ** 3;
    root.position.set(figure.x, figure.y, -figure.z);
    root.rotation.y = (-figure.yaw * Math.PI) / 180;
    root.scale.set(0.3 + 0.7 * arrival, 1.7 - 0.7 * arrival, 0.3 + 0.7 * arrival);
    this.#ground.position.set(figure.x, 0.03, -figure.z);
    this.#ground.scale.setScalar(2.5 - 1.5 * arrival);

    figure.stride += (5 + 1.3 * figure.speed) * seconds;
    const effort = Math.min(figure.speed / 4, 1);
    const swing = Math.sin(figure.stride) * Math.sqrt(effort);
    const lift = figure.y > 0.1 ? 2.2 : 0.18;
    hips.position.y = 0.6 + 0.07 * Math.abs(swing);
    hips.rotation.set(-0.18 * effort, 0, 0);
    head.rotation.set(0, 0, 0);
    leftArm.rotation.set(swing, 0, -lift);
    rightArm.rotation.set(-swing, 0, lift);
    leftLeg.rotation.set(-swing, 0, 0);
    rightLeg.rotation.set(swing, 0, 0);

    const beat = Math.sin(now / 130);
    if (figure.emote === "wave") {
      rightArm.rotation.set(0, 0, 2.3 + 0.45 * beat);
      head.rotation.z = 0.15;
    } else if (figure.emote === "clap") {
      leftArm.rotation.set(1.5, 0, 0.35 + 0.35 * Math.sin(now / 60));
      rightArm.rotation.set(1.5, 0, -leftArm.rotation.z);
    } else if (figure.emote === "robot") {
      const step = Math.round(Math.sin(now / 260));
      hips.rotation.y = 0.5 * step;
      head.rotation.y = -step;
      leftArm.rotation.set(1.57 + step, 0, 0);
      rightArm.rotation.set(1.57 - step, 0, 0);
    } else if (figure.emote) {
      hips.position.y += 0.16 * Math.abs(beat);
      hips.rotation.set(0, 0.5 * Math.sin(now / 260), 0.2 * beat);
      leftArm.rotation.set(0, 0, -1.9 - 0.6 * beat);
      rightArm.rotation.set(0, 0, 1.9 - 0.6 * beat);
    }
    root.updateMatrixWorld();
    this.#ground.updateMatrixWorld();
  }
}
