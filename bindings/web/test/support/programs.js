// The programs that the tests start. Each is ended when its test ends.

import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/** @import { TestContext } from "node:test" */

/** @typedef {{ after(chore: () => unknown): void }} Scope A test, or whatever else tidies up. */

export const PATIENCE_MS = 30_000;

/** @param {string} variable */
export function tool(variable) {
  const path = process.env[variable];
  if (!path) throw new Error(`${variable} is not set; run the tests with cargo xtask web test`);
  return path;
}

/**
 * The first thing other than nothing that `look` finds.
 * @template Found
 * @param {string} what
 * @param {() => Found | Promise<Found>} look
 */
export async function eventually(what, look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/**
 * @param {Scope} t
 * @param {string} program
 * @param {string[]} words
 * @param {NodeJS.Signals} lastSignal
 */
export function start(t, program, words, lastSignal = "SIGTERM") {
  const child = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"] });
  /** @type {string[]} */
  const lines = [];
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  const ended = once(child, "close");
  /** @param {NodeJS.Signals} signal */
  const stop = async (signal = lastSignal) => {
    child.kill(signal);
    await ended;
  };
  t.after(() => stop());
  return { child, lines, stop };
}

/**
 * Runs `pulse --json`.
 * @param {TestContext} t
 * @param {string} words
 */
export function pulse(t, words) {
  const running = start(t, tool("PULSE_PROGRAM"), ["--json", ...words.split(" ")]);
  const printed = () => running.lines.map((line) => JSON.parse(line));
  return {
    ...running,
    printed,
    /** @param {Record<string, unknown>} wanted The keys and values of a line that is to come. */
    prints: (wanted) =>
      eventually(`pulse ${words} to print ${JSON.stringify(wanted)}`, () =>
        printed().find((line) => Object.entries(wanted).every(([key, it]) => line[key] === it)),
      ),
  };
}

/**
 * Runs `pulse serve` with a realm and WebTransport. `again` starts another on the same ports.
 * @param {TestContext} t
 */
export async function serve(t, more = "") {
  /** @param {string} ports */
  const run = async (ports) => {
    const server = pulse(t, `serve ${ports} ${more}`.trim());
    /** @param {string} key */
    const value = (key) => eventually(key, () => server.printed().find((it) => it[key])?.[key]);
    const [enet, url, quic] = await Promise.all(
      ["listening_on", "http", "webtransport"].map(value),
    );
    const same = `--bind ${enet} --http ${new URL(url).port} --webtransport ${new URL(quic).port}`;
    return { ...server, url: `${url}`, webtransport: `${quic}`, same };
  };
  const first = await run("--bind 0 --http 0 --webtransport 0");
  return { ...first, again: () => run(first.same) };
}

/**
 * Runs LiveKit's server on loopback, and returns the flags that lead a realm to it.
 * @param {TestContext} t
 */
export async function liveKit(t) {
  const [tcp, udp] = [createServer().listen(0, "127.0.0.1"), createSocket("udp4")];
  udp.bind(0, "127.0.0.1");
  await Promise.all([once(tcp, "listening"), once(udp, "listening")]);
  const [port, udpPort] = [portOf(tcp), udp.address().port];
  await Promise.all([once(tcp.close(), "close"), once(udp.close(), "close")]);
  const silent = createSocket("udp4").bind(0, "127.0.0.1");
  await once(silent, "listening");
  t.after(() => silent.close());
  const secret = "a-throwaway-secret-for-loopback-tests";
  const config = {
    port,
    bind_addresses: ["127.0.0.1"],
    keys: { test: secret },
    rtc: {
      node_ip: "127.0.0.1",
      use_external_ip: false,
      udp_port: udpPort,
      tcp_port: 0,
      enable_loopback_candidate: true,
      ips: { includes: ["127.0.0.1/32"] },
      // With none named, clients would be handed public ones.
      stun_servers: [`127.0.0.1:${silent.address().port}`],
    },
    turn: { enabled: false },
  };
  // Asked politely, it would wait for its rooms to empty.
  start(t, tool("LIVEKIT_SERVER"), ["--config-body", JSON.stringify(config)], "SIGKILL");
  await eventually("LiveKit", () => fetch(`http://127.0.0.1:${port}`).catch(() => undefined));
  return `--livekit-url ws://127.0.0.1:${port} --livekit-key test --livekit-secret ${secret}`;
}

/** @param {import("node:net").Server} server */
export function portOf(server) {
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}
