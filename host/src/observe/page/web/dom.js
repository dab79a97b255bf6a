// Builds elements. A string becomes text here, and never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function html(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {Node[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, String(value));
  }
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {string} text
 * @param {() => void} action
 */
export function button(className, text, action) {
  const element = html("button", className, text);
  element.addEventListener("click", action);
  return element;
}

/**
 * Leaves text alone that has not changed, so that it stays selected.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) {
    element.textContent = text;
  }
}

/**
 * The same for children, which also keep the focus.
 * @param {Element} element
 * @param {Element[]} children
 */
export function setChildren(element, children) {
  const old = [...element.children];
  if (old.length !== children.length || old.some((child, at) => !child.isEqualNode(children[at]))) {
    element.replaceChildren(...children);
  }
}
