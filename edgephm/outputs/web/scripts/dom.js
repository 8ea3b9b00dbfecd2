// Making and finding elements.

const SVG = "http://www.w3.org/2000/svg";

const all = (root, selector) => [...root.querySelectorAll(selector)];
const percent = (share) => `${(100 * share).toFixed(2)}%`;
const clamp = (value, least, greatest) => Math.min(Math.max(value, least), greatest);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);

/** The item with the lowest score, or undefined if there is none. */
function lowest(items, score) {
  return items.reduce((best, item) => (score(item) < score(best) ? item : best), items[0]);
}
