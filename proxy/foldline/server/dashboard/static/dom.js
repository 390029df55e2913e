// Text only ever becomes a text node. An update changes the page in place, so focus, selection and scrolling stay.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null && child !== "");

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Make `parent` hold the like of `children`. A node is reused for one of the same tag, class and `data-key`. */
export function patch(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = present(children).map((fresh) => reuse(spare.get(identity(fresh))?.shift(), fresh));
  for (const node of [...spare.values()].flat()) node.remove();

  // Moving a node would take the focus from it, so the others move around it.
  const anchor = wanted.findIndex((node) => node.contains(document.activeElement));
  wanted.forEach((node, index) => {
    while (index === anchor && parent.childNodes[index] !== node) parent.childNodes[index].remove();
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

const identity = (node) => `${node.nodeName} ${node.classList} ${node.dataset?.key}`;

function reuse(old, fresh) {
  if (!old) return fresh;
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = fresh.data;
    return old;
  }
  if (old.open) fresh.open = true; // the operator has opened these details
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patch(old, [...fresh.childNodes]);
  return old;
}
