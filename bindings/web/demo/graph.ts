import type { Snapshot } from "pulse-web";
import { byId, setText } from "./dom.js";

const SPAN_MS = 20_000;
const SERIES = [
  ["rooms", "#ffb454"],
  ["pulse", "#4be3d0"],
  ["out", "#ff7ac8"],
] as const;

/** The rates are in kB/s, which is bytes per millisecond. */
type Sample = Record<"at" | "roomsIn" | "roomsOut" | (typeof SERIES)[number][0], number>;

/** The graph of traffic. */
export class Graph {
  readonly #canvas = byId<HTMLCanvasElement>("graph");
  #samples: Sample[] = [];

  add(at: number, { pulse_rates: pulse, room_counters: rooms }: Snapshot): void {
    const [roomsIn, roomsOut] = [rooms.bytes_received, rooms.bytes_sent];
    const before = this.#samples.findLast((it) => it.at <= at - 1000) ?? this.#samples[0];
    const perMs = (bytes: number): number => (before ? bytes / (at - before.at) : 0);
    const sample = {
      ...{ at, roomsIn, roomsOut },
      pulse: pulse.bytes_in_per_s / 1000,
      rooms: perMs(roomsIn - (before?.roomsIn ?? 0)),
      out: pulse.bytes_out_per_s / 1000 + perMs(roomsOut - (before?.roomsOut ?? 0)),
    };
    this.#samples = [...this.#samples.filter((it) => it.at > at - SPAN_MS - 500), sample];
    for (const [name] of SERIES) setText(byId(`rate-${name}`), sample[name].toFixed(1));
    this.#draw(at);
  }

  #draw(now: number): void {
    const canvas = this.#canvas;
    const width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = Math.round(canvas.clientHeight * devicePixelRatio);
    const pen = Object.assign(canvas, { width, height }).getContext("2d");
    if (!pen || width === 0) return;
    const most = Math.max(1, ...this.#samples.flatMap((it) => [it.pulse, it.rooms, it.out]));
    const x = (at: number): number => width * (1 - (now - at) / SPAN_MS);
    pen.fillStyle = "#ffffff1c";
    for (const level of [0, 0.5, 1]) pen.fillRect(0, (height - 1) * level, width, 1);
    pen.lineWidth = 1.5 * devicePixelRatio;
    pen.lineJoin = "round";
    for (const [name, color] of SERIES) {
      pen.beginPath();
      for (const sample of this.#samples) {
        pen.lineTo(x(sample.at), (height - 2) * (1 - (0.92 * sample[name]) / most));
      }
      pen.strokeStyle = color;
      pen.stroke();
      pen.lineTo(width, height);
      pen.lineTo(x(this.#samples[0]?.at ?? now), height);
      pen.fillStyle = `${color}26`;
      pen.fill();
    }
  }
}
