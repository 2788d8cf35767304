import { byId, make } from "./dom.js";
import { EMOTES } from "./look.js";

const DEGREES_PER_SECOND = 120;
const DEGREES_PER_PIXEL = 0.3;
const STICK_RADIUS = 44;

/** Keys, touch and the emote buttons, as what the player wants. */
export class Controls {
  /** Where the camera looks, as an avatar's yaw. */
  heading = 0;
  /** From -1 to 1, as the camera sees it. */
  right = 0;
  forward = 0;
  runs = false;
  /** Set until the jump is made. */
  jumps = false;
  readonly #held = new Set<string>();
  #stick = { x: 0, y: 0 };

  constructor(playEmote: (id: string) => void) {
    const emotes = [...EMOTES].map(([id, sign], index) => {
      const button = make("button", "", make("span", "", sign), `${index + 1} ${id}`);
      button.ariaLabel = id;
      button.onclick = () => playEmote(id);
      return button;
    });
    byId("emotes").append(...emotes);

    addEventListener("keydown", (event) => {
      const target = event.target as HTMLElement;
      if (event.code === "Escape") return target.blur();
      if (target.matches("#chat input") || event.ctrlKey || event.metaKey || event.altKey) return;
      this.#held.add(event.code);
      if (event.repeat) return;
      if (event.code.startsWith("Digit")) emotes[Number(event.code.at(-1)) - 1]?.click();
      // On a button or a switch, these two keep their usual meaning.
      if (target !== document.body) return;
      this.jumps ||= event.code === "Space";
      if (event.key === "Enter") {
        event.preventDefault();
        byId("line").focus();
      }
    });
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    addEventListener("blur", () => this.#held.clear());
    // After a click with the mouse, Space should jump and not click again.
    addEventListener("click", ({ detail, target }) => {
      if (detail > 0) (target as Element).closest<HTMLElement>("button, [type=checkbox]")?.blur();
    });

    let lastX = 0;
    onDrag(byId("world"), (event) => {
      if (event?.type === "pointermove")
        this.heading += (event.clientX - lastX) * DEGREES_PER_PIXEL;
      lastX = event?.clientX ?? 0;
    });
    const stick = byId("stick");
    onDrag(stick, (event) => {
      const { left, top, width, height } = stick.getBoundingClientRect();
      const dx = event ? event.clientX - left - width / 2 : 0;
      const dy = event ? event.clientY - top - height / 2 : 0;
      const reach = Math.max(Math.hypot(dx, dy), STICK_RADIUS);
      const { x, y } = { x: dx / reach, y: dy / reach };
      this.#stick = { x, y };
      (stick.firstElementChild as HTMLElement).style.translate =
        `${x * STICK_RADIUS}px ${y * STICK_RADIUS}px`;
    });
  }

  advance(seconds: number): void {
    const held = (...codes: string[]): number => Number(codes.some((it) => this.#held.has(it)));
    this.heading += (held("KeyE") - held("KeyQ")) * DEGREES_PER_SECOND * seconds;
    this.right = held("KeyD", "ArrowRight") - held("KeyA", "ArrowLeft") + this.#stick.x;
    this.forward = held("KeyW", "ArrowUp") - held("KeyS", "ArrowDown") - this.#stick.y;
    this.runs = held("ShiftLeft", "ShiftRight") > 0;
  }
}

/** Calls `follow` while one pointer drags from `element`, and with nothing when it lets go. */
function onDrag(element: HTMLElement, follow: (event?: PointerEvent) => void): void {
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    follow(event);
  };
  element.onpointermove = (event) => element.hasPointerCapture(event.pointerId) && follow(event);
  element.onlostpointercapture = () => follow();
}
