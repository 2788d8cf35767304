// Runs in a page: the package against a stand-in for WebTransport, which plays a crowd on a virtual
// clock. The crowd is that of pulse-core's `inbound` benchmark.

import { GameClient, Identity } from "pulse-web";

const FRAMES_PER_STEP = 6;
const STEPS = 100;
const FIRST_SEQUENCE = 5000;
const FIRST_TICK = 86_400_000;

/** @type {(number: number) => number[]} */
const varint = (number) =>
  number < 128 ? [number] : [128 | (number & 127), ...varint(number >>> 7)];

/** @type {(fields: Record<number, number | number[] | undefined>) => number[]} */
const encode = (fields) =>
  Object.entries(fields).flatMap(([field, value]) => {
    if (value === undefined) return [];
    if (typeof value === "number") return [...varint(+field << 3), ...varint(value)];
    return [...varint((+field << 3) | 2), ...varint(value.length), ...value];
  });

/** @type {(id: number) => string} */
const wallet = (id) =>
  `0x${(Math.imul(id + 1, 0x9e3779b1) >>> 0).toString(16).padStart(8, "0").repeat(5)}`;

/**
 * The codes of x, z, their velocities and the yaw of a subject who walks a circle.
 * @type {(id: number, step: number) => number[]}
 */
function codes(id, step) {
  const [radius, speed] = [3 + (id % 5), 1.5 + (id % 6) * 0.5];
  const angle = id + (step * 0.1 * speed) / radius;
  const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
  /** @type {(metres: number) => number} */
  const position = (metres) => Math.round(((8 + metres) / 16) * 255);
  /** @type {(speed: number) => number} */
  const velocity = (speed) =>
    (Math.round(Math.sqrt(Math.abs(speed) / 50) * 127) << 1) | +(speed < 0);
  const yaw = Math.round(((angle / (2 * Math.PI) + 0.25) % 1) * 127);
  return [
    position(radius * sin),
    position(radius * cos),
    velocity(speed * cos),
    velocity(-speed * sin),
    yaw,
  ];
}

/** @param {number} subjects */
function script(subjects) {
  const ids = Array.from({ length: subjects }, (_, id) => id);
  const joins = ids.map((id) => {
    const [x, z, vx, vz, yaw] = codes(id, 0);
    const state = encode({ 1: 48_488, 2: x, 4: z, 5: vx, 7: vz, 8: yaw, 13: 1 });
    const full = encode({ 1: id, 2: FIRST_SEQUENCE, 3: FIRST_TICK, 4: state });
    return encode({ 4: encode({ 1: [...new TextEncoder().encode(wallet(id))], 3: full }) });
  });
  const stream = [encode({ 1: encode({ 1: 1 }) }), ...joins].flatMap((it) => [
    0,
    0,
    0,
    it.length,
    ...it,
  ]);
  const frames = Array.from({ length: STEPS * FRAMES_PER_STEP }, (_, frame) => {
    const step = Math.floor(frame / FRAMES_PER_STEP) + 1;
    const tick = FIRST_TICK + Math.floor(((frame + FRAMES_PER_STEP) * 1000) / 60);
    const movers = ids.filter(
      (id) => Math.floor((id * FRAMES_PER_STEP) / subjects) === frame % FRAMES_PER_STEP,
    );
    return movers.map((id) => {
      const before = codes(id, step - 1);
      const [x, z, vx, vz, yaw] = codes(id, step).map((it, at) =>
        it === before[at] ? undefined : it,
      );
      const sequence = FIRST_SEQUENCE + step;
      const delta = {
        1: id,
        2: sequence - 1,
        3: sequence,
        4: tick,
        6: x,
        8: z,
        9: vx,
        11: vz,
        12: yaw,
      };
      return Uint8Array.from(encode({ 3: encode(delta) }));
    });
  });
  return { stream: Uint8Array.from(stream), frames };
}

/** A readable stream that is handed its chunks in batches. */
function source() {
  /** @type {Uint8Array[]} */
  let chunks = [];
  let [next, resume, drained] = [0, () => {}, () => {}];
  /** @returns {unknown} */
  const read = () => {
    if (next < chunks.length) return { value: chunks[next++] };
    drained();
    return new Promise((resolve) => {
      resume = () => resolve(read());
    });
  };
  /** @param {Uint8Array[]} batch */
  const deliver = (batch) =>
    new Promise((resolve) => {
      [chunks, next, drained] = [batch, 0, () => resolve(undefined)];
      resume();
    });
  return { readable: { getReader: () => ({ read }) }, writable: new WritableStream(), deliver };
}

const realNow = performance.now.bind(performance);
/** @type {Map<number, ReturnType<typeof script>>} */
const scripts = new Map();

/**
 * Plays ten seconds of `subjects` walkers. For each frame it gives how far `gauge` rose while the
 * driver took the datagrams, and while the game did everything that it does with the client.
 * @param {number} subjects
 * @param {"millis" | "heapBytes"} gauge
 */
export async function play(subjects, gauge) {
  const scripted = scripts.get(subjects) ?? script(subjects);
  scripts.set(subjects, scripted);
  const [stream, datagrams] = [source(), source()];
  class StandIn {
    ready = Promise.resolve();
    closed = new Promise(() => {});
    datagrams = datagrams;
    createBidirectionalStream = async () => stream;
    close() {}
  }
  Object.assign(globalThis, { WebTransport: StandIn });
  let now = 0;
  performance.now = () => now;

  const client = await GameClient.create({ pulseServer: "https://crowd.invalid/" });
  /** @type {import("pulse-web").AvatarState} */
  const state = { position: [8, 0, 8] };
  client.signIn(await Identity.guest());
  client.startScene("plaza", { base: [0, 0], parcels: [[0, 0]] });
  client.setState(state);
  while (client.snapshot().pulse_state !== "awaiting_response") {
    client.poll();
    await new Promise((resolve) => setTimeout(resolve));
  }
  await stream.deliver([scripted.stream]);
  client.poll();
  for (let id = 0; id < subjects; id++) client.setPeerProfile(wallet(id), { name: "Walker" });

  const memory = /** @type {{ memory: { usedJSHeapSize: number } }} */ (
    /** @type {unknown} */ (performance)
  );
  const read = gauge === "millis" ? realNow : () => memory.memory.usedJSHeapSize;
  const [intake, frames] = [
    new Float64Array(scripted.frames.length),
    new Float64Array(scripted.frames.length),
  ];
  for (const [frame, deltas] of scripted.frames.entries()) {
    now = ((frame + FRAMES_PER_STEP) * 1000) / 60;
    const before = read();
    await datagrams.deliver(deltas);
    const between = read();
    client.setState(state);
    client.poses(client.poll());
    while (client.pollEvent());
    client.pollSceneBatch("plaza");
    frames[frame] = read() - between;
    intake[frame] = between - before;
  }
  const { deltas, gaps } = client.snapshot().pulse_counters;
  const walking = client.poses(now).data.filter((it, at) => at % 18 === 17 && it > 0).length;
  client.close();
  return { intake: [...intake], frames: [...frames], deltas, gaps, walking };
}
