// Keeps the page still while a card's words change.

/** Lets an element grow but not shrink, for as long as its width stays the same. @template {HTMLElement} E @param {E} element */
export function keepRoom(element) {
  let width = 0;
  const hold = () => {
    if (element.offsetWidth !== width) [width, element.style.minHeight] = [element.offsetWidth, ""];
    element.style.minHeight = `${element.getBoundingClientRect().height}px`;
  };
  new ResizeObserver(() => requestAnimationFrame(hold)).observe(element);
  return element;
}
