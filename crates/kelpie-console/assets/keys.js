// The keys that work on every page. The dialog in the layout lists them.

/** @param {string} selector */
function press(selector) {
  const element = document.querySelector(selector);
  if (element instanceof HTMLElement) element.click();
}

/** @param {number} step */
function focusRow(step) {
  const rows = [...document.querySelectorAll("[data-row]")].filter((row) => row instanceof HTMLElement);
  const current = rows.findIndex((row) => row.closest("li, tr")?.contains(document.activeElement));
  rows[current < 0 ? 0 : current + step]?.focus();
}

function focusFinder() {
  const field = document.querySelector("[data-finder]");
  if (field instanceof HTMLInputElement) field.select();
}

/** @type {Map<string, () => void>} */
const ACTIONS = new Map([
  ["/", focusFinder],
  ["j", () => focusRow(1)],
  ["k", () => focusRow(-1)],
  ["u", () => press("[data-switch-zone]")],
  ["?", () => press("[data-help]")],
  ["1", () => press(".bar nav a:nth-child(1)")],
  ["2", () => press(".bar nav a:nth-child(2)")],
  ["3", () => press(".bar nav a:nth-child(3)")],
]);

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  const action = ACTIONS.get(event.key);
  if (!action || isTyping || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
}
