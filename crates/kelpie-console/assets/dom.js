// Finding elements, and changing a page into a newer one without disturbing its reader.

/**
 * The element that a template is known to have.
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function one(root, selector, type) {
  const element = root.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * @param {string} markup What the server has rendered.
 * @returns {DocumentFragment}
 */
export function parse(markup) {
  const template = document.createElement("template");
  template.innerHTML = markup;
  return template.content;
}

/** The attributes that name where an element's contents come from, if that is not the page. */
const SOURCES = ["data-part", "data-search"];

/**
 * Gives a node another's children. It keeps those that it can, and with them the focus, what has been typed, what is
 * unfolded, and the parts that were loaded by themselves.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  for (const node of olds.slice(freshes.length)) node.remove();
  freshes.forEach((node, index) => {
    const current = olds[index];
    if (!current) {
      old.appendChild(node);
    } else if (current instanceof Element && node instanceof Element && areAlike(current, node)) {
      if (SOURCES.some((name) => node.hasAttribute(name))) return;
      copyAttributes(current, node);
      morph(current, node);
    } else if (!current.isEqualNode(node)) {
      current.replaceWith(node);
    }
  });
}

/**
 * @param {Element} old
 * @param {Element} fresh
 * @returns {boolean}
 */
function areAlike(old, fresh) {
  const names = [...SOURCES, "data-edges", "name"];
  return old.tagName === fresh.tagName && names.every((name) => old.getAttribute(name) === fresh.getAttribute(name));
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

/**
 * @param {number} milliseconds
 * @returns {Promise<void>} After that time, once the page is in sight.
 */
export async function pause(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}
