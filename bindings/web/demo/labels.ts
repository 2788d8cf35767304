import { type Camera, Vector3 } from "three";
import { byId, make, setText } from "./dom.js";
import { EMOTES, type Figure } from "./look.js";

const ABOVE_FEET = 2.15;

type Label = Record<"root" | "bubble" | "emote" | "name", HTMLElement>;

/** The name, emote and latest line that float above each player. */
export class Labels {
  readonly #labels = new Map<string, Label>();
  readonly #point = new Vector3();

  update(now: number, figures: ReadonlyMap<string, Figure>, camera: Camera): void {
    for (const [address, { root }] of this.#labels) {
      if (figures.has(address)) continue;
      root.remove();
      this.#labels.delete(address);
    }
    for (const [address, figure] of figures) {
      const { root, bubble, emote, name } = this.#labels.get(address) ?? this.#add(address);
      const point = this.#point.set(figure.x, figure.y + ABOVE_FEET, -figure.z);
      const distance = point.distanceTo(camera.position);
      const { x, y, z } = point.project(camera);
      root.hidden = !figure.isVisible || Math.abs(z) > 1 || Math.abs(x) > 1.2;
      setText(name, figure.name.slice(0, 40));
      setText(emote, EMOTES.get(figure.emote) ?? (figure.emote && "✨"));
      setText(bubble, now < figure.bubbleEnds ? figure.bubble.slice(0, 200) : "");
      if (root.hidden) continue;
      const [left, top] = [((1 + x) * innerWidth) / 2, ((1 - y) * innerHeight) / 2];
      const scale = Math.min(Math.max(18 / distance, 0.75), 1.1);
      root.style.transform = `translate(calc(${left}px - 50%), calc(${top}px - 100%)) scale(${scale})`;
      root.style.zIndex = `${Math.round(1000 - distance)}`;
      root.classList.toggle("seen", figure.isSeen);
    }
  }

  #add(address: string): Label {
    const [bubble, emote, name] = [make("p", "bubble"), make("p", "emote"), make("p", "name")];
    const label = { root: make("div", "label", bubble, emote, name), bubble, emote, name };
    byId("labels").append(label.root);
    this.#labels.set(address, label);
    return label;
  }
}
