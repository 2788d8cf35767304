// The demo's page. All that it needs of the package is in this file.

import { type ClientEvent, Field, Flag, GameClient, STRIDE } from "pulse-web";
import { Chat } from "./chat.js";
import { Controls } from "./controls.js";
import { byId } from "./dom.js";
import { type Figure, newFigure, type Plot } from "./look.js";
import { Panels } from "./panels.js";
import { View } from "./view.js";
import { Walker } from "./walker.js";

const NAMES = ["Aster", "Birch", "Cedar", "Fern", "Hazel", "Juniper", "Maple", "Rowan", "Sage"];
const EMOTE_MS = 3000;
const BUBBLE_MS = 5000;
/** Slow frames delay each round trip of signing in, so drawing waits this long for a first peer. */
const HEAD_START_MS = 600;

async function start(): Promise<void> {
  const picked = NAMES[Math.floor(Math.random() * NAMES.length)];
  const name = new URLSearchParams(location.search).get("name")?.slice(0, 20) || picked || "Guest";
  const [client, plots] = await Promise.all([
    GameClient.guest(location.origin, name, { discovery: "realm" }),
    fetch("scenes.json").then((answer): Promise<Plot[]> => answer.json()),
  ]);
  // To try the package from the browser's console.
  Object.assign(window, { client });
  for (const { id, southWest, northEast } of plots) {
    const parcels: [number, number][] = [];
    for (let x = southWest[0]; x <= northEast[0]; x++) {
      for (let z = southWest[1]; z <= northEast[1]; z++) parcels.push([x, z]);
    }
    client.startScene(id, { base: southWest, parcels });
  }

  const me: Figure = { ...newFigure(client.address ?? ""), name, source: "self", isVisible: true };
  const figures = new Map([[client.address ?? "", me]]);
  const walker = new Walker(me);
  client.teleport(walker.state);

  let version = 1;
  let emoteEnds = 0;
  const chat = new Chat(name, {
    rename(name) {
      me.name = name;
      client.setProfile({ name, version: ++version });
    },
    say: (text) => say(me, client.sendChat(text).text),
  });
  const controls = new Controls((id) => {
    client.playEmote({ id, duration: EMOTE_MS });
    [me.emote, emoteEnds] = [id, performance.now() + EMOTE_MS];
  });
  new Panels(client, figures);

  function say(figure: Figure, text: string): void {
    chat.add(figure.name || "Someone", figure.color, text);
    [figure.bubble, figure.bubbleEnds] = [text, performance.now() + BUBBLE_MS];
  }

  function follow(address: string): void {
    const peer = client.peer(address);
    if (!peer) return void figures.delete(address);
    const figure = figures.get(address) ?? newFigure(address);
    [figure.name, figure.emote] = [peer.name, peer.emote?.id ?? ""];
    figures.set(address, figure);
  }

  client.onEvent((event: ClientEvent) => {
    if (!("address" in event) || event.address === client.address) return;
    follow(event.address);
    if (event.type === "chat") {
      say(figures.get(event.address) ?? newFigure(event.address), event.chat.text);
    }
  });

  const view = new View(plots);
  let last = performance.now();
  const drawsFrom = last + HEAD_START_MS;
  let hasDrawnPeer = false;
  requestAnimationFrame(function frame() {
    requestAnimationFrame(frame);
    const now = client.poll();
    const seconds = Math.min(now - last, 250) / 1000;
    last = now;

    controls.advance(seconds);
    walker.advance(seconds, controls);
    client.setState(walker.state);
    if (me.emote && (now > emoteEnds || me.speed > 1)) {
      if (now <= emoteEnds) client.stopEmote();
      me.emote = "";
    }

    const { addresses, data } = client.poses(now);
    let hasPeer = false;
    addresses.forEach((address, index) => {
      const figure = figures.get(address);
      if (figure) hasPeer = place(figure, data, index * STRIDE, now) || hasPeer;
    });
    if (!hasPeer && !hasDrawnPeer && now < drawsFrom) return;
    view.draw(now, seconds, figures, me, controls.heading, client.currentScene);
    if (hasPeer && !hasDrawnPeer) performance.mark("first-avatar");
    hasDrawnPeer ||= hasPeer;
  });
}

/** Moves a figure to the pose that begins at `row`, and returns whether it is to be drawn. */
function place(figure: Figure, data: Float32Array, row: number, now: number): boolean {
  const read = (field: number): number => data[row + field] ?? 0;
  const flags = read(Field.Flags);
  if (!figure.isVisible || flags & Flag.Teleported) figure.arrivedAt = now;
  figure.isVisible = (flags & Flag.Visible) !== 0;
  figure.source = flags & Flag.OnPulse ? "pulse" : "rooms";
  figure.x = read(Field.X);
  figure.y = read(Field.Y);
  figure.z = read(Field.Z);
  figure.yaw = read(Field.Yaw);
  figure.speed = Math.hypot(read(Field.VelocityX), read(Field.VelocityZ));
  return figure.isVisible;
}

start().catch((error) => {
  const textContent = `The demo could not start: ${error?.message ?? error}`;
  Object.assign(byId("alert"), { hidden: false, textContent });
  reportError(error);
});
