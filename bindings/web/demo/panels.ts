import type { GameClient, Snapshot } from "pulse-web";
import { byId, make, setText } from "./dom.js";
import { Graph } from "./graph.js";
import type { Figure } from "./look.js";

const REFRESH_MS = 250;
const PROBE_MS = 1000;

/** The status line, the switches and the three panels. */
export class Panels {
  readonly #client: GameClient;
  readonly #figures: ReadonlyMap<string, Figure>;
  readonly #graph = new Graph();
  #isConnected = true;
  #isServerGone = false;

  constructor(client: GameClient, figures: ReadonlyMap<string, Figure>) {
    [this.#client, this.#figures] = [client, figures];
    for (const name of ["pulse", "dualChannel", "livekit"]) {
      const box = byId<HTMLInputElement>(name);
      // A browser may restore a form's state on reload.
      box.checked = true;
      box.onchange = () => client.switch({ [name]: box.checked });
    }
    const [panels, toggle] = [byId("panels"), byId("toggle")];
    const show = (isShown: boolean): void => {
      panels.hidden = !isShown;
      toggle.ariaExpanded = `${isShown}`;
    };
    toggle.onclick = () => show(Boolean(panels.hidden));
    show(innerWidth > 1100);
    setInterval(() => this.#refresh(), REFRESH_MS);
    setInterval(() => this.#probe(), PROBE_MS);
  }

  #refresh(): void {
    const [client, scene] = [this.#client, this.#client.currentScene];
    const snapshot = client.snapshot();
    this.#showStatus(snapshot);
    this.#graph.add(performance.now(), snapshot);

    const seen = scene === undefined ? [] : client.scenePlayers(scene);
    for (const [address, figure] of this.#figures) figure.isSeen = seen.includes(address);
    const count = `${seen.length} ${seen.length === 1 ? "player" : "players"}`;
    setText(
      byId("scene-title"),
      scene ? `The ${scene} scene sees ${count}` : "You are in no scene",
    );
    byId("seen").replaceChildren(
      ...seen.map((address) => make("li", "", this.#figures.get(address)?.name ?? address)),
    );

    if (byId("panels").hidden) return;
    const lines = client.panel(5).map((spans) => spans.map((it) => make("span", it.tone, it.text)));
    byId("debug").replaceChildren(...lines.map((spans) => make("div", "", ...spans)));
  }

  #showStatus(snapshot: Snapshot): void {
    const hasPulse = snapshot.pulse_state === "established";
    const hasRooms = snapshot.island_room_state === "connected";
    this.#isConnected = hasPulse || hasRooms;
    this.#isServerGone &&= !this.#isConnected;

    const players = snapshot.peers.length + 1;
    const isOff = !snapshot.pulse_enabled && !snapshot.livekit_enabled;
    const lack = "WebTransport" in window ? "" : " (no WebTransport here)";
    let status = isOff ? "Pulse and rooms are off" : "Connecting…";
    if (this.#isServerGone) status = "Offline";
    if (hasRooms) status = `${players} here, through rooms${lack}`;
    if (hasPulse) status = `${players} here, over WebTransport`;
    setText(byId("status"), status);
    byId("status").className = hasPulse ? "pulse" : hasRooms ? "rooms" : "";

    let alert = snapshot.session_end && `You were disconnected: ${snapshot.session_end}.`;
    if (this.#isServerGone) {
      alert = "The server is gone. Run “pulse demo --web” again, and open the address it prints.";
    }
    if (alert) setText(byId("alert"), alert);
    byId("alert").hidden = !alert;
  }

  /** Tells a server that has stopped from one that the switches have cut us off from. */
  async #probe(): Promise<void> {
    if (this.#isConnected) return;
    const signal = AbortSignal.timeout(5000);
    const answer = await fetch("about", { cache: "no-store", signal }).catch(() => undefined);
    if (this.#isServerGone && answer) this.#client.retry();
    this.#isServerGone = !answer;
  }
}
