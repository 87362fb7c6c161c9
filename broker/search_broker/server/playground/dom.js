// Finding and making elements.

const COLOURS = 8;

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.hint", {title}, "text")`. Children are appended as nodes, so text never becomes markup. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    const { data, ...properties } = children.shift();
    Object.assign(node, properties);
    Object.assign(node.dataset, data);
  }
  node.append(...present(children));
  return node;
}

/** Replaces what an element holds. The focus passes to the new element with the same `data-focus`. */
export function fill(parent, ...children) {
  const focus = parent.contains(document.activeElement) && document.activeElement.dataset.focus;
  parent.replaceChildren(...present(children));
  const heir = $$("[data-focus]", parent).find((node) => node.dataset.focus === focus);
  heir?.focus({ preventScroll: true });
}

export const button = (selector, focus, onclick, ...children) =>
  h(`button${selector}`, { type: "button", onclick, data: { focus } }, children);

export function styled(node, property, value) {
  node.style.setProperty(property, value);
  return node;
}

export const painted = (node, list) => styled(node, "--colour", `var(--list-${list.place % COLOURS})`);
