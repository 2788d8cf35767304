/** The page's element with this id. */
export function byId<Kind extends HTMLElement = HTMLElement>(id: string): Kind {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element as Kind;
}

/** A new element. All text on the page goes in this way or by {@link setText}, never as HTML. */
export function make(tag: string, className = "", ...content: (Node | string)[]): HTMLElement {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...content);
  return element;
}

/** Changes an element's text, if it differs, so that a screen reader hears only news. */
export function setText(element: HTMLElement, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}
