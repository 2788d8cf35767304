import {
  BackSide,
  BoxGeometry,
  BufferAttribute,
  type BufferGeometry,
  Color,
  ConeGeometry,
  CylinderGeometry,
  DirectionalLight,
  Fog,
  HemisphereLight,
  IcosahedronGeometry,
  Mesh,
  MeshBasicMaterial,
  MeshLambertMaterial,
  OctahedronGeometry,
  PlaneGeometry,
  type Scene,
  ShaderMaterial,
  SphereGeometry,
  TorusGeometry,
  TorusKnotGeometry,
  Vector4,
} from "three";
import { mergeGeometries } from "three/addons/utils/BufferGeometryUtils.js";
import { PARCEL, type Plot } from "./look.js";

const HAZE = new Color("#b0548f");
const PLOT_COLORS = ["#ff7ac8", "#8f8bff", "#58e0a0"];

const VERTEX = `
  varying vec3 at;
  void main() {
    at = (modelMatrix * vec4(position, 1.0)).xyz;
    gl_Position = projectionMatrix * viewMatrix * vec4(at, 1.0);
  }`;

const SKY = `
  uniform vec3 haze;
  varying vec3 at;
  void main() {
    vec3 ray = normalize(at - cameraPosition);
    vec3 color = mix(haze, vec3(0.07, 0.025, 0.2), smoothstep(-0.02, 0.16, ray.y));
    color = mix(color, vec3(0.008, 0.006, 0.035), smoothstep(0.08, 0.36, ray.y));
    float sun = distance(ray, normalize(vec3(-0.36, 0.07, -1.0)));
    float glow = 0.5 * exp(-7.0 * sun) * smoothstep(0.0, 0.03, ray.y);
    color += vec3(1.0, 0.5, 0.2) * (glow + smoothstep(0.072, 0.069, sun));
    vec3 cell = floor(ray * 130.0);
    float luck = fract(sin(dot(cell, vec3(12.99, 78.23, 37.72))) * 43758.5);
    float star = step(0.965, luck) * smoothstep(0.2, 0.0, length(fract(ray * 130.0) - 0.5));
    gl_FragColor = vec4(color + star * smoothstep(0.08, 0.25, ray.y), 1.0);
    #include <colorspace_fragment>
  }`;

const GROUND = `
  uniform vec3 haze;
  uniform vec4 bounds[PLOTS];
  uniform vec3 colors[PLOTS];
  uniform int current;
  uniform float time;
  varying vec3 at;
  float grid(float size) {
    vec2 blur = fwidth(at.xz / size);
    vec2 line = abs(fract(at.xz / size - 0.5) - 0.5) / blur;
    return (1.0 - min(min(line.x, line.y), 1.0)) * smoothstep(0.5, 0.05, max(blur.x, blur.y));
  }
  void main() {
    float tiles = grid(2.0), parcels = grid(16.0);
    vec3 color = vec3(0.016, 0.01, 0.05) + vec3(0.16, 0.08, 0.3) * (0.12 * tiles + parcels);
    for (int plot = 0; plot < PLOTS; plot++) {
      vec2 beyond = max(bounds[plot].xy - at.xz, at.xz - bounds[plot].zw);
      float edge = max(beyond.x, beyond.y) + 0.2;
      float line = smoothstep(0.07 + fwidth(edge), 0.03, abs(edge));
      float paving = step(edge, 0.0) * (0.06 + 0.11 * tiles + 0.2 * exp(-0.6 * abs(edge)));
      color += colors[plot] * (paving + line) * (plot == current ? 1.0 : 0.55);
    }
    // Ripples that spread from under the crystal.
    float reach = distance(at.xz, vec2(0.0, -9.0));
    float ripple = pow(fract(reach / 6.0 - time / 3.0), 6.0) * smoothstep(20.0, 0.0, reach);
    color += vec3(0.07, 0.77, 0.63) * (0.2 * ripple + 0.4 * exp(-0.6 * reach));
    float far = smoothstep(25.0, 260.0, distance(at, cameraPosition));
    gl_FragColor = vec4(mix(color, haze, far), 1.0);
    #include <colorspace_fragment>
  }`;

/** Shapes of many colours that are drawn as one. */
class Batch {
  readonly #shapes: BufferGeometry[] = [];

  add(geometry: BufferGeometry, color: string, x = 0, y = 0, z = 0): this {
    const shape = (geometry.index ? geometry.toNonIndexed() : geometry).translate(x, y, z);
    shape.computeVertexNormals();
    const rgb = new Color(color).toArray();
    const length = 3 * shape.getAttribute("position").count;
    const colors = Float32Array.from({ length }, (_, index) => rgb[index % 3] ?? 0);
    this.#shapes.push(shape.setAttribute("color", new BufferAttribute(colors, 3)));
    return this;
  }

  merged(): BufferGeometry {
    return mergeGeometries(this.#shapes);
  }
}

/** The sky, the ground with its scenes, and what stands around them. */
export class Scenery {
  readonly #plots: Plot[];
  readonly #current = { value: -1 };
  readonly #time = { value: 0 };
  readonly #sculptures: Mesh[] = [];
  readonly #isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;

  constructor(scene: Scene, plots: Plot[]) {
    this.#plots = plots;
    const sun = new DirectionalLight("#fff0dc", 2.3);
    sun.position.set(-5, 7, 6);
    scene.add(sun, new HemisphereLight("#d6ceff", "#8a55b0", 2.1));
    scene.fog = new Fog(HAZE, 35, 330);

    const bounds = plots.map(({ southWest: [west, south], northEast: [east, north] }) =>
      new Vector4(west, -north - 1, east + 1, -south).multiplyScalar(PARCEL),
    );
    const colors = plots.map((_, index) => new Color(PLOT_COLORS[index % PLOT_COLORS.length]));
    const shader = (fragmentShader: string): ShaderMaterial =>
      new ShaderMaterial({
        vertexShader: VERTEX,
        fragmentShader,
        defines: { PLOTS: plots.length },
        uniforms: {
          haze: { value: HAZE },
          bounds: { value: bounds },
          colors: { value: colors },
          current: this.#current,
          time: this.#time,
        },
      });
    const sky = new Mesh(new SphereGeometry(600), Object.assign(shader(SKY), { side: BackSide }));
    // Last, so that it is shaded only where it shows.
    sky.renderOrder = 1;
    scene.add(sky, new Mesh(new PlaneGeometry(1300, 1300).rotateX(-Math.PI / 2), shader(GROUND)));

    const [solid, lights] = [new Batch(), new Batch()];
    buildSurroundings(solid, lights);
    const lit = new MeshLambertMaterial({ vertexColors: true });
    const glowing = new MeshBasicMaterial({ vertexColors: true });
    scene.add(new Mesh(solid.merged(), lit), new Mesh(lights.merged(), glowing));

    // They float, since nobody here collides with anything.
    const ring = (radius: number): BufferGeometry =>
      new TorusGeometry(radius, 0.05, 5, 48).rotateX(Math.PI / 2);
    const crystal = new Batch().add(new OctahedronGeometry(1.2).scale(1, 1.6, 1), "#7ff5e6");
    const rings = new Batch().add(ring(2.2).rotateZ(0.35), "#4be3d0");
    const knot = new Batch().add(new TorusKnotGeometry(1.1, 0.32, 64, 6), "#ff9ad5");
    const seed = new Batch().add(new IcosahedronGeometry(1.4), "#a9f58a");
    for (const [batch, material, x] of [
      [crystal, lit, 0],
      [rings.add(ring(2.8).rotateX(-0.3), "#ffb454"), glowing, 0],
      [knot, lit, -24],
      [seed, lit, 24],
    ] as const) {
      const sculpture = new Mesh(batch.merged(), material);
      sculpture.position.set(x, 0, -9);
      this.#sculptures.push(sculpture);
      scene.add(sculpture);
    }
  }

  update(now: number, currentScene: string | undefined): void {
    this.#current.value = this.#plots.findIndex(({ id }) => id === currentScene);
    const time = this.#isStill ? 0 : now / 1000;
    this.#time.value = time % 3;
    this.#sculptures.forEach((sculpture, index) => {
      sculpture.rotation.y = time * (index % 2 ? -0.5 : 0.35);
      sculpture.position.y = 5.4 + 0.2 * Math.sin(time);
    });
  }
}

function buildSurroundings(solid: Batch, lights: Batch): void {
  let state = 7;
  const random = (): number => {
    state = (state * 16807) % 2147483647;
    return state / 2147483647;
  };
  const tree = (x: number, z: number): void => {
    const height = 3.5 + 3 * random();
    const color = `hsl(${140 + 45 * random()}, 55%, 48%)`;
    solid.add(new CylinderGeometry(0.18, 0.25, 1.2, 5), "#5a3550", x, 0.6, z);
    solid.add(new ConeGeometry(1.6, height * 0.7, 6), color, x, 1 + height * 0.35, z);
    solid.add(new ConeGeometry(1.15, height * 0.6, 6), color, x, 1 + height * 0.7, z);
  };

  // Along the far side: the gallery's pictures, the plaza's lamps and the garden's trees.
  for (let x = -31; x <= -17; x += 4.6)
    solid.add(new BoxGeometry(0.6, 5.5, 0.6), "#f0d5f5", x, 2.75, -17);
  solid.add(new BoxGeometry(15.4, 0.6, 1.2), "#f0d5f5", -24.1, 5.8, -17);
  ["#ff7ac8", "#ffb454", "#4be3d0"].forEach((color, index) => {
    lights.add(new BoxGeometry(2.6, 3, 0.1), color, -28.7 + 4.6 * index, 3, -17);
  });
  for (let x = -15; x <= 15; x += 6) {
    solid.add(new CylinderGeometry(0.07, 0.12, 4, 6), "#cfc8ff", x, 2, -16.8);
    lights.add(new SphereGeometry(0.33, 10, 8), "#fff0c2", x, 4.2, -16.8);
  }
  for (let count = 0; count < 14; count++) tree(17.5 + 18 * random(), -17.5 - 7 * random());
  for (let z = -14; z < 16; z += 4) {
    tree(34 + 4 * random(), z);
    solid.add(new BoxGeometry(0.6, 5.5, 0.6), "#f0d5f5", -33, 2.75, z);
  }

  // A town, and hills beyond it.
  for (let angle = 0; angle < 2 * Math.PI; angle += 0.085) {
    const [reach, height, width] = [95 + 45 * random(), 5 + 16 * random() ** 2, 5 + 4 * random()];
    const [x, z] = [Math.sin(angle) * reach, Math.cos(angle) * reach];
    solid.add(new BoxGeometry(width, height, width), "#2c2264", x, height / 2, z);
    for (let y = 2; y < height - 1; y += 2.2) {
      const color = random() < 0.7 ? "#ffc98a" : "#7ff5e6";
      const band = new BoxGeometry(width + 0.1, 0.3, width + 0.1);
      if (random() < 0.45) lights.add(band, color, x, y, z);
    }
  }
  for (let angle = 0; angle < 2 * Math.PI; angle += 0.19) {
    const height = 14 + 22 * random();
    const [x, z] = [Math.sin(angle) * 250, Math.cos(angle) * 250];
    solid.add(new ConeGeometry(48, height, 5), "#3a2470", x, height / 2, z);
  }
}
