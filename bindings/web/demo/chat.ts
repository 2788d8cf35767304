import { byId, make } from "./dom.js";

const MAX_LINES = 30;

/** The chat log, and the fields for a name and a line. */
export class Chat {
  readonly #log = byId("log");

  constructor(name: string, to: { rename(name: string): void; say(text: string): void }) {
    const [nameField, line] = [byId<HTMLInputElement>("name"), byId<HTMLInputElement>("line")];
    nameField.value = name;
    nameField.onchange = () => {
      name = nameField.value.trim() || name;
      nameField.value = name;
      to.rename(name);
    };
    byId("chat").onsubmit = (event) => {
      event.preventDefault();
      try {
        if (line.value.trim()) to.say(line.value.trim());
        line.value = "";
      } catch (error) {
        // The line stays in its field, to be sent again.
        this.add("Not sent", "#ff8d9c", error instanceof Error ? error.message : `${error}`);
      }
      // Back to walking.
      (document.activeElement as HTMLElement | null)?.blur();
    };
  }

  add(author: string, color: string, text: string): void {
    const name = make("b", "", author.slice(0, 40));
    name.style.color = color;
    this.#log.append(make("li", "", name, text.slice(0, 400)));
    if (this.#log.childElementCount > MAX_LINES) this.#log.firstElementChild?.remove();
  }
}
