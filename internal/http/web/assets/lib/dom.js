// Builds elements. Strings only ever become text, never markup.

import { root } from "./http.js";

const svgTags = new Set(["svg", "path", "use"]);

const absent = (value) => value === null || value === undefined || value === false;

// h("a.button", {href, onclick}, "Text", child, [children]). The attributes are optional.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "href" && value.startsWith("/")) element.setAttribute(name, root + value);
    else if (!absent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

const nodesOf = (children) => children.flat(Infinity).filter((child) => !absent(child) && child !== "");

export function fill(element, ...children) {
  element.replaceChildren(...nodesOf(children));
  return element;
}

// update is fill for what is redrawn on a timer. It leaves equal content alone,
// which spares the selection and screen readers, and otherwise keeps the focus in place.
export function update(element, ...children) {
  const fresh = fill(element.cloneNode(false), children);
  if (fresh.isEqualNode(element)) return element;
  const controls = () => [...element.querySelectorAll("a, button")];
  const focused = controls().indexOf(document.activeElement);
  fill(element, [...fresh.childNodes]);
  controls()[focused]?.focus({ preventScroll: true });
  return element;
}

export const icon = (name) => h("svg.icon", { "aria-hidden": "true" }, h("use", { href: `#icon-${name}` }));
